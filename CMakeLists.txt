cmake_minimum_required(VERSION 3.25)
project(Ductile VERSION 0.1.0 DESCRIPTION "Grow and shrink running MPI jobs" LANGUAGES C CXX)

option(DUCTILE_BUILD_COMMAND "Build the ductile command; OFF builds only the library, for a further MPI" ON)
option(DUCTILE_WERROR "Treat compiler warnings as errors" OFF)
# In a project that pulls Ductile in, these are that project's to set.
if(PROJECT_IS_TOP_LEVEL)
    option(BUILD_TESTING "Build the tests, examples and benchmarks" ON)
    set(CMAKE_INSTALL_LIBDIR lib CACHE STRING "Where the library goes, below the prefix")
else()
    set(BUILD_TESTING OFF)
endif()

include(GNUInstallDirs)
include(cmake/Targets.cmake)

find_package(MPI REQUIRED COMPONENTS C)
# In C++, mpi.h would bring in the old MPI:: bindings and a need for their library.
target_compile_definitions(MPI::MPI_C INTERFACE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)

set(folders base layout link snapshot client probe)
set(command_folders model protocol core eventlog io pmi batch jobfile agent daemon view verify cli)
if(DUCTILE_BUILD_COMMAND)
    find_package(PkgConfig REQUIRED)
    find_package(fmt REQUIRED)
    list(APPEND folders spawned files ${command_folders})
endif()
foreach(folder IN LISTS folders)
    add_subdirectory(src/${folder})
    # The command and the daemons mostly wait, and more optimisation makes their build take half as long again.
    # Those that only read what a user or a scheduler has written need even less.
    if(folder MATCHES "^(cli|jobfile|batch)$")
        target_compile_options(ductile_${folder} PRIVATE $<$<CONFIG:Release>:-Og>)
    elseif(folder IN_LIST command_folders)
        target_compile_options(ductile_${folder} PRIVATE $<$<CONFIG:Release>:-O1>)
    elseif(folder STREQUAL client)
        target_compile_options(ductile PRIVATE $<$<CONFIG:Release>:-O2>)
    endif()
endforeach()

if(BUILD_TESTING)
    add_custom_target(layers ALL ${CMAKE_COMMAND} -DSOURCES=${PROJECT_SOURCE_DIR}/src -P ${PROJECT_SOURCE_DIR}/cmake/CheckLayers.cmake)
endif()

include(cmake/Fortran.cmake)
if(ductile_has_fortran)
    add_subdirectory(bindings/fortran)
endif()

include(cmake/Install.cmake)
if(PROJECT_IS_TOP_LEVEL)
    include(cmake/Packages.cmake)
endif()

if(BUILD_TESTING)
    enable_testing()
    add_subdirectory(tests)
    add_subdirectory(examples)
    add_subdirectory(bench)
endif()
