file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(ductile_files MODULE ${sources})
target_include_directories(ductile_files PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(ductile_files PRIVATE _GNU_SOURCE)
# It is loaded into every program, so it needs no sanitizer's runtime. It defines what the other macros would rename.
target_compile_options(ductile_files PRIVATE -fno-sanitize=all -U_FORTIFY_SOURCE -U_FILE_OFFSET_BITS -U_TIME_BITS)
target_link_options(ductile_files PRIVATE -fno-sanitize=all)
target_link_libraries(ductile_files PRIVATE ${CMAKE_DL_LIBS})
# The agent finds it from its own place, so the folder is not a setting.
set_target_properties(ductile_files PROPERTIES C_VISIBILITY_PRESET hidden
    PREFIX "" OUTPUT_NAME ductile-files LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/ductile)
install(TARGETS ductile_files DESTINATION ${CMAKE_INSTALL_BINDIR}/../libexec/ductile COMPONENT command)
