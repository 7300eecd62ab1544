ductile_mpi_programs(${CMAKE_CURRENT_SOURCE_DIR} programs)
if(ductile_has_fortran)
    add_subdirectory(bindings)
endif()
