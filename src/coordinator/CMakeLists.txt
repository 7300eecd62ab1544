ductile_folder(coordinator ductile_core ductile_batch ductile_wire ductile_io)
target_compile_definitions(ductile_coordinator PRIVATE DUCTILE_VERSION="${PROJECT_VERSION}")
