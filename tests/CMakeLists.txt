if(DUCTILE_BUILD_COMMAND)
    add_subdirectory(unit)
endif()
add_subdirectory(programs)
