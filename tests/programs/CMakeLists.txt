ductile_mpi_programs(${CMAKE_CURRENT_SOURCE_DIR} programs)
