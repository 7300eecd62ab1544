include(handles/ListMpiFunctions.cmake)
ductile_list_mpi_functions(${CMAKE_CURRENT_BINARY_DIR}/mpi_functions.inc)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(ductile SHARED ${sources})
set_target_properties(ductile PROPERTIES
    UNITY_BUILD ${DUCTILE_UNITY_BUILD}
    VERSION ${PROJECT_VERSION}
    SOVERSION ${PROJECT_VERSION_MAJOR}
    LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_include_directories(ductile
    PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
    PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(ductile PUBLIC MPI::MPI_C PRIVATE ductile_link ductile_layout ductile_snapshot ${CMAKE_DL_LIBS})
target_link_options(ductile PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
