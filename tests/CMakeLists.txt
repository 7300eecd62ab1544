if(DUCTILE_BUILD_COMMAND)
    add_subdirectory(unit)
endif()
