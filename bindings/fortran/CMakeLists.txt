# Fortran has no templates, so typed_arrays.f90.in is repeated for each type and rank. The first serves the others, as
# the type of the offsets of ragged rows.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS typed_arrays.f90.in)
file(READ typed_arrays.f90.in template)
set(use_offsets "")
foreach(type "integer(int64)" "integer(int32)" "real(real32)" "real(real64)" "complex(real32)" "complex(real64)")
    set(colons ":")
    set(bounds "lower(1):upper(1)")
    foreach(rank RANGE 1 4)
        if(rank GREATER 1)
            string(APPEND colons ", :")
            string(APPEND bounds ", lower(${rank}):upper(${rank})")
        endif()
        string(MAKE_C_IDENTIFIER "ductile_${type}${rank}" module)
        string(CONFIGURE "${template}" source @ONLY)
        string(APPEND typed_modules "${source}")
        string(APPEND use_typed_modules "    use ${module}\n")
        set(use_offsets "use ductile_integer_int64_1, only: described")
    endforeach()
endforeach()
file(CONFIGURE OUTPUT typed_arrays.f90 CONTENT "${typed_modules}" @ONLY)
configure_file(ductile.f90.in ductile.f90 @ONLY)

ductile_fortran_options()
add_library(ductile_fortran STATIC c_api.f90 variables.f90 layouts.f90 data.f90 epochs.f90 groups.f90 offers.f90
    ${CMAKE_CURRENT_BINARY_DIR}/typed_arrays.f90 ${CMAKE_CURRENT_BINARY_DIR}/ductile.f90)
set(modules ${CMAKE_CURRENT_BINARY_DIR}/modules)
set_target_properties(ductile_fortran PROPERTIES
    Fortran_MODULE_DIRECTORY ${modules} ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
target_include_directories(ductile_fortran INTERFACE ${modules})
target_link_libraries(ductile_fortran PUBLIC MPI::MPI_Fortran PRIVATE ductile)
add_library(Ductile::fortran ALIAS ductile_fortran)

install(TARGETS ductile_fortran COMPONENT library)
install(DIRECTORY ${modules}/ DESTINATION ${CMAKE_INSTALL_LIBDIR}/ductile/fortran COMPONENT library)
configure_file(ductile-fortran.pc.in ductile-fortran.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/ductile-fortran.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig
    COMPONENT library)
