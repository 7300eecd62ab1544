add_executable(bench_plan_time plan_time.cpp)
target_link_libraries(bench_plan_time PRIVATE ductile_layout)
set(made bench_plan_time)

# Debian builds ScaLAPACK once for each MPI, and names it as it names the compiler wrapper.
if(MPI_C_COMPILER MATCHES "mpicc\\.(openmpi|mpich)$")
    find_library(DUCTILE_SCALAPACK scalapack-${CMAKE_MATCH_1})
endif()
if(DUCTILE_SCALAPACK)
    add_executable(bench_plain_pdgemr2d plain_pdgemr2d.c)
    target_link_libraries(bench_plain_pdgemr2d PRIVATE ${DUCTILE_SCALAPACK} MPI::MPI_C)
    list(APPEND made bench_plain_pdgemr2d)
endif()

foreach(target IN LISTS made)
    string(REPLACE bench_ "" name ${target})
    set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
endforeach()
set(programs ${programs} ${made} PARENT_SCOPE)
