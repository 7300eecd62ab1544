! Save and load; <ductile/saving.h> has the contracts. passing.f90.in has the calls that take an array.
module ductile_saving
    use, intrinsic :: iso_c_binding
    use ductile_c_api
    use ductile_carry_calls
    use ductile_epochs, only: ductile_is_fresh
    use ductile_get_calls
    use ductile_put_calls
    implicit none
    private

    public :: ductile_on_save, ductile_save_and_load, ductile_fail_save, ductile_is_saving, ductile_saved_box
    public :: ductile_put, ductile_get, ductile_carry, ductile_put_ids, ductile_get_ids, ductile_carry_ids, ductile_load
    public :: ductile_ids_within

    type, bind(C) :: c_region
        integer(c_int) :: dims
        type(c_ptr) :: lower, upper
        integer(c_size_t) :: offset = 0
    end type

    type, bind(C) :: c_list
        type(c_ptr) :: data
        integer(c_int64_t) :: count
    end type

    abstract interface
        subroutine save_callback()
        end subroutine
    end interface

    procedure(save_callback), pointer :: hook => null()

    ! An internal procedure is called through a few instructions in its host's stack frame, which end with the host.
    integer(c_int64_t), pointer :: trampoline(:) => null()
    integer(c_int64_t) :: instructions(2)

    procedure(of_nothing), bind(C, name="ductile_is_saving") :: c_is_saving
    procedure(of_nothing), bind(C, name="ductile_load") :: c_load
    procedure(of_text), bind(C, name="ductile_fail_save") :: c_fail_save

    interface
        integer(c_int) function c_on_save(save, context) bind(C, name="ductile_on_save")
            import
            type(c_funptr), value :: save
            type(c_ptr), value :: context
        end function
        integer(c_int) function c_ids_within(name, ids, region) bind(C, name="ductile_ids_within")
            import
            character(kind=c_char), intent(in) :: name(*)
            type(c_list), intent(out) :: ids
            type(c_region), intent(in) :: region
        end function
        subroutine c_free(memory) bind(C, name="free")
            import
            type(c_ptr), value :: memory
        end subroutine
        subroutine ductile_saved_box(name, first, last) bind(C, name="ductile_fortran_saved_box")
            character(*), intent(in) :: name
            type(*), intent(inout) :: first(..), last(..)
        end subroutine
    end interface

contains

    ! Without `save`, it removes the hook.
    subroutine ductile_on_save(save)
        procedure(save_callback), optional :: save
        if (present(save)) then
            hook => save
            call remember_trampoline()
            call check(c_on_save(c_funloc(run_hook), c_null_ptr))
        else
            call check(c_on_save(c_null_funptr, c_null_ptr))
        end if
    end subroutine

    subroutine ductile_save_and_load(carry_all)
        procedure(save_callback) :: carry_all
        call ductile_on_save(carry_all)
        if (ductile_is_fresh()) return
        call carry_all()
        call check(c_load())
    end subroutine

    subroutine ductile_fail_save(cause)
        character(*), intent(in) :: cause
        call check(c_fail_save(c_text(cause)))
    end subroutine

    logical function ductile_is_saving()
        ductile_is_saving = checked(c_is_saving()) /= 0
    end function

    subroutine ductile_ids_within(name, lower, upper, ids)
        character(*), intent(in) :: name
        real(c_double), intent(in) :: lower(:), upper(:)
        integer(c_int64_t), allocatable, intent(out) :: ids(:)
        real(c_double), target :: from(size(lower)), to(size(upper))
        integer(c_int64_t), pointer :: found(:)
        type(c_list) :: list
        if (size(lower) /= size(upper)) call ductile_abort("ductile_ids_within: lower and upper differ in size")
        from = lower
        to = upper
        call check(c_ids_within(c_text(name), list, c_region(size(from), c_loc(from), c_loc(to))))
        call c_f_pointer(list%data, found, [list%count])
        allocate (ids(list%count))
        if (list%count > 0) ids = found
        call c_free(list%data)
    end subroutine

    subroutine ductile_load()
        call check(c_load())
    end subroutine

    ! The frames of callers lie above this one, and code that is not on the stack lies below it.
    recursive subroutine remember_trampoline()
        integer, target :: here
        integer(c_intptr_t) :: address
        address = transfer(c_funloc(hook), address)
        trampoline => null()
        if (address < transfer(c_loc(here), address)) return
        call c_f_pointer(transfer(address, c_null_ptr), trampoline, shape(instructions))
        instructions = trampoline
    end subroutine

    integer(c_int) function run_hook(context) bind(C, name="")
        type(c_ptr), value :: context
        run_hook = merge(1, 0, c_associated(context))
        if (associated(trampoline)) then
            if (any(trampoline /= instructions)) then
                call ductile_fail_save("the hook is an internal procedure whose host has returned; move it to a module")
                return
            end if
        end if
        call hook()
    end function

end module
