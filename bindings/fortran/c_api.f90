! The C headers in Fortran, and the passing of strings and errors.
module ductile_c_api
    use, intrinsic :: iso_c_binding
    implicit none

    integer(c_int), parameter :: errors_return = 1, this_rank = -1

    type, bind(C) :: c_container
        type(c_ptr) :: object
        type(c_funptr) :: view, reserve, resize, detach, destroy
        integer(c_int) :: is_heap = 0
        type(c_funptr) :: adopt = c_null_funptr
    end type

    type, bind(C) :: c_block
        type(c_ptr) :: data
        integer(c_int64_t) :: first, count
    end type

    type, bind(C) :: c_grid_shape
        integer(c_int) :: dims
        integer(c_int64_t) :: extent(3) = 0
        integer(c_int) :: ghost(3) = 0, max_ranks(3) = 0, column_major = 1
    end type

    type, bind(C) :: c_grid
        type(c_ptr) :: data
        integer(c_int64_t) :: first(3), count(3)
        integer(c_int) :: ranks(3), coords(3)
    end type

    type, bind(C) :: c_matrix_shape
        integer(c_int64_t) :: extent(2), block(2)
        integer(c_int) :: max_ranks(2) = 0
    end type

    type, bind(C) :: c_matrix
        type(c_ptr) :: data
        integer(c_int64_t) :: count(2)
        integer(c_int) :: ranks(2), coords(2)
    end type

    ! ductile_split and ductile_packing.
    type, bind(C) :: c_callbacks
        type(c_funptr) :: one = c_null_funptr, other = c_null_funptr
        type(c_ptr) :: context = c_null_ptr
    end type

    type, bind(C) :: c_event
        integer(c_int) :: kind, slots
        integer(c_int64_t) :: id
        real(c_double) :: seconds
        character(kind=c_char) :: text(512)
        integer(c_int64_t) :: reserved(8)
    end type

    type, bind(C) :: c_host
        character(kind=c_char) :: name(256)
        integer(c_int) :: cpus
    end type

    ! The signatures that many functions share. None has a `value` argument: gfortran 12 passes those by address from
    ! the second call on, unless the function has an interface of its own.
    abstract interface
        integer(c_int) function of_nothing() bind(C)
            import
        end function
        integer(c_int) function of_text(text) bind(C)
            import
            character(kind=c_char), intent(in) :: text(*)
        end function
        type(c_ptr) function giving_text() bind(C)
            import
        end function
    end interface

    procedure(giving_text), bind(C, name="ductile_last_error") :: c_last_error

    interface
        subroutine c_abort(cause) bind(C, name="ductile_abort")
            import
            character(kind=c_char), intent(in) :: cause(*)
        end subroutine
    end interface

contains

    ! Fortran pads its strings with blanks, which are no part of a name.
    pure function c_text(text)
        character(*), intent(in) :: text
        character(len_trim(text) + 1, c_char) :: c_text
        c_text = trim(text)//c_null_char
    end function

    ! `characters` need not go on past their NUL.
    function text_of(characters) result(text)
        character(kind=c_char), intent(in) :: characters(*)
        character(:), allocatable :: text
        integer :: length
        length = 0
        do while (characters(length + 1) /= c_null_char)
            length = length + 1
        end do
        allocate (character(length) :: text)
        if (length > 0) text = transfer(characters(:length), text)
    end function

    function text_at(address) result(text)
        type(c_ptr), intent(in) :: address
        character(:), allocatable :: text
        character(kind=c_char), pointer, contiguous :: characters(:)
        if (.not. c_associated(address)) call check(-1)
        call c_f_pointer(address, characters, [huge(0)])
        text = text_of(characters)
    end function

    subroutine ductile_abort(cause)
        character(*), intent(in) :: cause
        call c_abort(c_text(cause))
    end subroutine

    ! An error ends the job, even where C or C++ code in the same program has asked for error codes.
    recursive subroutine check(result)
        integer(c_int), intent(in) :: result
        if (result < 0) call ductile_abort(text_at(c_last_error()))
    end subroutine

    integer function checked(result)
        integer(c_int), intent(in) :: result
        call check(result)
        checked = result
    end function

    ! Lets a count be of either kind, without doubling every generic interface.
    integer(c_int64_t) function wide(number)
        class(*), intent(in) :: number
        select type (number)
        type is (integer(c_int32_t))
            wide = number
        type is (integer(c_int64_t))
            wide = number
        class default
            wide = 0
            call ductile_abort("a count or an index for Ductile must be an integer of 32 or 64 bits")
        end select
    end function

end module
