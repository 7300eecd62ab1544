add_executable(stand_in_rank stand_in_rank.cpp)
target_link_libraries(stand_in_rank PRIVATE ductile_link ductile_snapshot)
# Loading libstdc++ would be most of a rank's start.
target_link_options(stand_in_rank PRIVATE -static-libstdc++ -static-libgcc)
set_target_properties(stand_in_rank PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
