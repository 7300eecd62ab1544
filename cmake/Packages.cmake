# What a user expects beside the programs, and the .deb. A project that pulls Ductile in gets none of this.

install(FILES README.md CHANGELOG.md DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/ductile COMPONENT library)
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/ductile COMPONENT library)

set(module_folder ${CMAKE_INSTALL_DATADIR}/modulefiles/ductile)
file(RELATIVE_PATH modules_to_prefix ${CMAKE_INSTALL_FULL_DATADIR}/modulefiles/ductile ${CMAKE_INSTALL_PREFIX})
configure_file(packaging/modulefile.in modulefile @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/modulefile DESTINATION ${module_folder} RENAME ${PROJECT_VERSION} COMPONENT library)

if(NOT DUCTILE_BUILD_COMMAND)
    return()
endif()

foreach(name ductile ductile-mpiexec)
    install(FILES packaging/completion.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions
        RENAME ${name} COMPONENT command)
endforeach()

# Writing the page runs the command.
if(NOT CMAKE_CROSSCOMPILING)
    add_custom_command(OUTPUT ductile.1
        COMMAND ${PROJECT_SOURCE_DIR}/packaging/write-man-page $<TARGET_FILE:ductile_command> ductile.1
        DEPENDS ductile_command packaging/write-man-page packaging/ductile.1.in VERBATIM)
    add_custom_target(man_page ALL DEPENDS ductile.1)
    file(WRITE ${PROJECT_BINARY_DIR}/ductile-mpiexec.1 ".so man1/ductile.1\n")
    install(FILES ${PROJECT_BINARY_DIR}/ductile.1 ${PROJECT_BINARY_DIR}/ductile-mpiexec.1
        DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 COMPONENT command)
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME ductile)
set(CPACK_PACKAGE_CONTACT "The Ductile authors")
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "Ductile launches MPI jobs and changes their size while they run, with the MPI
library and the batch scheduler that the site already has. This package has the
command, the library and its headers.")
# dpkg-shlibdeps finds the libraries. The headers and the module need the MPI's own.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
if(MPI_C_HEADER_DIR MATCHES "^/usr/.*(openmpi|mpich)")
    set(CPACK_DEBIAN_PACKAGE_DEPENDS lib${CMAKE_MATCH_1}-dev)
endif()
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "openssh-client, pkgconf")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS bash-completion)
set(CPACK_SOURCE_GENERATOR "")
include(CPack)
