cmake_minimum_required(VERSION 3.25)
project(Ductile VERSION 0.1.0 DESCRIPTION "Grow and shrink running MPI jobs" LANGUAGES C CXX)

option(DUCTILE_BUILD_COMMAND "Build the ductile command; OFF builds only the library, for a further MPI" ON)
option(DUCTILE_WERROR "Treat compiler warnings as errors" OFF)
option(BUILD_TESTING "Build the tests, examples and benchmarks" ${PROJECT_IS_TOP_LEVEL})

include(GNUInstallDirs)
include(cmake/Targets.cmake)

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI REQUIRED COMPONENTS C)

set(folders base layout link client)
if(DUCTILE_BUILD_COMMAND)
    find_package(PkgConfig REQUIRED)
    find_package(fmt REQUIRED)
    list(APPEND folders model core wire io pmi batch agent coordinator cli)
endif()
foreach(folder IN LISTS folders)
    if(EXISTS ${PROJECT_SOURCE_DIR}/src/${folder}/CMakeLists.txt)
        add_subdirectory(src/${folder})
    endif()
endforeach()

if(BUILD_TESTING)
    enable_testing()
    add_subdirectory(tests)
endif()
