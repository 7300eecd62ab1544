ductile_mpi_programs(${CMAKE_CURRENT_SOURCE_DIR}/programs programs bench_)
# They share the type of a box with save_load.
foreach(baseline plain_redistribute plain_restart_cube)
    target_include_directories(bench_${baseline} PRIVATE ${PROJECT_SOURCE_DIR}/include)
endforeach()
add_subdirectory(data)
if(DUCTILE_BUILD_COMMAND)
    add_subdirectory(million)
    add_subdirectory(replay)
    add_subdirectory(stand_in)
endif()

# All that bench/run needs, and none of the tests.
add_custom_target(benchmarks)
foreach(target IN ITEMS ${programs} ductile_command million replay stand_in_rank worker heat plain_heat)
    if(TARGET ${target})
        add_dependencies(benchmarks ${target})
    endif()
endforeach()
