ductile_fortran_options()
add_executable(fortran_api fortran_api.f90)
target_link_libraries(fortran_api PRIVATE Ductile::fortran)
set_target_properties(fortran_api PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/..)
# An optimiser must not lose sight of variables that Ductile changes behind its back.
target_compile_options(fortran_api PRIVATE -O2)

add_executable(fortran_streams streams.f90)
target_link_libraries(fortran_streams PRIVATE Ductile::fortran)
set_target_properties(fortran_streams PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/..)

add_executable(fortran_logger logger.f90)
target_link_libraries(fortran_logger PRIVATE Ductile::fortran)
set_target_properties(fortran_logger PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/..)

add_executable(fortran_saving saving.f90)
target_link_libraries(fortran_saving PRIVATE Ductile::fortran)
set_target_properties(fortran_saving PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/..)
target_compile_options(fortran_saving PRIVATE -O2 -fno-inline)  # Procedures keep frames of their own.
target_link_options(fortran_saving PRIVATE LINKER:-z,execstack)  # For internal procedures as hooks.

add_executable(fortran_ported ported.f90)
target_link_libraries(fortran_ported PRIVATE Ductile::fortran)
set_target_properties(fortran_ported PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/..)

add_executable(fortran_coupled coupled.f90)
target_link_libraries(fortran_coupled PRIVATE Ductile::fortran)
set_target_properties(fortran_coupled PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/..)
