# The agent finds it from its own place, so the folder is not a setting.
add_library(ductile_spawned MODULE disconnect.c)
target_link_libraries(ductile_spawned PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(ductile_spawned PROPERTIES
    PREFIX "" OUTPUT_NAME ductile-spawned LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/ductile)
install(TARGETS ductile_spawned DESTINATION ${CMAKE_INSTALL_BINDIR}/../libexec/ductile COMPONENT command)
