find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

# The tests in tests/unit/NAME cover src/NAME and become the program NAME_test.
file(GLOB folders RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *)
list(REMOVE_ITEM folders CMakeLists.txt)
foreach(folder IN LISTS folders)
    file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
    add_executable(${folder}_test ${sources})
    target_link_libraries(${folder}_test PRIVATE ductile_${folder} GTest::gtest_main rapidcheck)
    target_compile_definitions(${folder}_test PRIVATE DUCTILE_TESTS_DIR="${PROJECT_SOURCE_DIR}/tests")
    add_test(NAME unit.${folder} COMMAND ${folder}_test)
endforeach()
target_link_libraries(snapshot_test PRIVATE ductile_snapshot_store)
