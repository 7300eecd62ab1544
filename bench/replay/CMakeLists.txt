find_package(ZLIB REQUIRED)

add_executable(replay easy.cpp main.cpp malleable.cpp trace.cpp)
target_link_libraries(replay PRIVATE ductile_core ZLIB::ZLIB)
set_target_properties(replay PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
