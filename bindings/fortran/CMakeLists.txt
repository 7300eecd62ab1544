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
ductile_write_file(typed_arrays.f90 "${typed_modules}")

# The same for put, get and carry, which take any rank.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS passing.f90.in)
file(READ passing.f90.in template)
string(REGEX MATCH "        subroutine @verb@_@suffix@.*! of each type\n" specific "${template}")
foreach(verb put get carry)
    set(intent inout)
    if(verb STREQUAL put)
        set(intent in)
    endif()
    set(specifics "")
    foreach(type "integer(int8)" "integer(int16)" "integer(int32)" "integer(int64)" "real(real32)" "real(real64)"
            "complex(real32)" "complex(real64)" "logical")
        string(MAKE_C_IDENTIFIER "${type}" suffix)
        string(CONFIGURE "${specific}" source @ONLY)
        string(APPEND specifics "${source}")
    endforeach()
    string(REPLACE "${specific}" "${specifics}" source "${template}")
    string(CONFIGURE "${source}" source @ONLY)
    string(APPEND passing_modules "${source}")
endforeach()
ductile_write_file(passing.f90 "${passing_modules}")
configure_file(ductile.f90.in ductile.f90 @ONLY)

# The layout of descriptors is the Fortran compiler's. Its other headers are not for another C compiler.
find_file(DUCTILE_FORTRAN_BINDING_H ISO_Fortran_binding.h REQUIRED PATH_SUFFIXES include
    HINTS ${CMAKE_Fortran_IMPLICIT_INCLUDE_DIRECTORIES} ${CMAKE_Fortran_IMPLICIT_LINK_DIRECTORIES})
configure_file(${DUCTILE_FORTRAN_BINDING_H} compiler/ISO_Fortran_binding.h COPYONLY)
add_library(ductile_descriptors OBJECT descriptors.c)  # Apart, since MPI's options for Fortran are not for C.
target_link_libraries(ductile_descriptors PRIVATE ductile)
target_include_directories(ductile_descriptors SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/compiler)

ductile_fortran_options()
add_library(ductile_fortran STATIC c_api.f90 variables.f90 layouts.f90 data.f90 epochs.f90 groups.f90 offers.f90
    coupling.f90 saving.f90 $<TARGET_OBJECTS:ductile_descriptors> ${CMAKE_CURRENT_BINARY_DIR}/passing.f90
    ${CMAKE_CURRENT_BINARY_DIR}/typed_arrays.f90 ${CMAKE_CURRENT_BINARY_DIR}/ductile.f90)
if(CMAKE_Fortran_COMPILER_ID STREQUAL GNU)  # Descriptors carry any kind to C.
    set_source_files_properties(saving.f90 ${CMAKE_CURRENT_BINARY_DIR}/passing.f90
        PROPERTIES COMPILE_OPTIONS -Wno-c-binding-type)
endif()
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
