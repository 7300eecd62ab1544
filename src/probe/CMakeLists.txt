# `ductile doctor` finds it from its own place, so the folder is not a setting.
add_executable(ductile_probe probe.cpp)
target_link_libraries(ductile_probe PRIVATE ductile MPI::MPI_C)
set_target_properties(ductile_probe PROPERTIES
    OUTPUT_NAME ductile-probe RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/ductile)
