file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(simulate ${sources})
target_link_libraries(simulate PRIVATE ductile_core)
set_target_properties(simulate PROPERTIES
    UNITY_BUILD ${DUCTILE_UNITY_BUILD} RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

add_test(NAME scenarios COMMAND simulate check ${PROJECT_SOURCE_DIR}/tests/scenarios)
add_test(NAME simulator COMMAND simulate seeds 80)
