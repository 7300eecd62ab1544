set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# A build folder is laid out like an installed prefix, and can be moved like one.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

# Messages are built with designated initialisers that leave defaults out on purpose.
add_compile_options(-Wall -Wextra -Wpedantic -Wno-missing-field-initializers $<$<BOOL:${DUCTILE_WERROR}>:-Werror>)

# ductile_folder(NAME [DEPENDENCY...]): every source below this folder becomes the static library ductile_NAME.
function(ductile_folder name)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
    add_library(ductile_${name} STATIC ${sources})
    target_include_directories(ductile_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
    target_link_libraries(ductile_${name} PUBLIC ${ARGN})
endfunction()

# ductile_program(NAME SOURCE [LIBRARY...]): a test, example or benchmark program, beside its folder's other outputs.
function(ductile_program name source)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE ${ARGN})
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endfunction()
