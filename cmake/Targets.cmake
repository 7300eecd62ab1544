set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# Messages are built with designated initialisers that leave defaults out on purpose.
add_compile_options(-Wall -Wextra -Wpedantic -Wno-missing-field-initializers $<$<BOOL:${DUCTILE_WERROR}>:-Werror>)

# ductile_folder(NAME [DEPENDENCY...]): every source below this folder becomes the static library ductile_NAME.
function(ductile_folder name)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
    add_library(ductile_${name} STATIC ${sources})
    target_include_directories(ductile_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
    target_link_libraries(ductile_${name} PUBLIC ${ARGN})
endfunction()
