! The loop over epochs, and a job's requests; <ductile/ductile.h> has the contracts.
module ductile_epochs
    use, intrinsic :: iso_c_binding
    use ductile_c_api
    use ductile_variables, only: check_bounds, forget_all_variables, settle_variables
    use mpi_f08, only: MPI_THREAD_SINGLE, MPI_UNDEFINED
    implicit none
    private

    public :: ductile_init, ductile_finalize, ductile_abort, ductile_next_epoch, ductile_should_resize
    public :: ductile_resize_pending, ductile_sync, ductile_is_fresh, ductile_is_leaving, ductile_has_left
    public :: ductile_time, ductile_epoch, ductile_member_id, ductile_previous_rank
    public :: ductile_request_size, ductile_request_snapshot, ductile_tune

    procedure(of_nothing), bind(C, name="ductile_finalize") :: c_finalize
    procedure(of_nothing), bind(C, name="ductile_next_epoch") :: c_next_epoch
    procedure(of_nothing), bind(C, name="ductile_should_resize") :: c_should_resize
    procedure(of_nothing), bind(C, name="ductile_resize_pending") :: c_resize_pending
    procedure(of_nothing), bind(C, name="ductile_sync") :: c_sync
    procedure(of_nothing), bind(C, name="ductile_is_fresh") :: c_is_fresh
    procedure(of_nothing), bind(C, name="ductile_is_leaving") :: c_is_leaving
    procedure(of_nothing), bind(C, name="ductile_has_left") :: c_has_left
    procedure(of_nothing), bind(C, name="ductile_epoch") :: c_epoch
    procedure(of_nothing), bind(C, name="ductile_member_id") :: c_member_id
    procedure(of_nothing), bind(C, name="ductile_previous_rank") :: c_previous_rank
    procedure(of_nothing), bind(C, name="ductile_request_snapshot") :: c_request_snapshot
    procedure(of_text), bind(C, name="ductile_tune") :: c_tune

    interface
        integer(c_int) function c_init(thread_level) bind(C, name="ductile_init")
            import
            integer(c_int), value :: thread_level
        end function
        real(c_double) function ductile_time() bind(C, name="ductile_time")
            import
        end function
        integer(c_int) function c_request_size(group, sizes) bind(C, name="ductile_request_size")
            import
            character(kind=c_char), intent(in), optional :: group(*)
            character(kind=c_char), intent(in) :: sizes(*)
        end function
    end interface

    interface ductile_request_size
        module procedure request_sizes, request_one_size
    end interface

contains

    subroutine ductile_init(thread_level)
        integer, intent(in), optional :: thread_level
        if (present(thread_level)) then
            call check(c_init(thread_level))
        else
            call check(c_init(MPI_THREAD_SINGLE))
        end if
    end subroutine

    subroutine ductile_finalize()
        call check(c_finalize())
        call forget_all_variables()
    end subroutine

    logical function ductile_next_epoch()
        call check_bounds()
        ductile_next_epoch = checked(c_next_epoch()) /= 0
        call settle_variables(has_crossed=.true.)
    end function

    logical function ductile_should_resize()
        ductile_should_resize = checked(c_should_resize()) /= 0
    end function

    logical function ductile_resize_pending()
        ductile_resize_pending = checked(c_resize_pending()) /= 0
    end function

    logical function ductile_sync()
        ductile_sync = checked(c_sync()) /= 0
    end function

    logical function ductile_is_fresh()
        ductile_is_fresh = checked(c_is_fresh()) /= 0
    end function

    logical function ductile_is_leaving()
        ductile_is_leaving = checked(c_is_leaving()) /= 0
    end function

    logical function ductile_has_left()
        ductile_has_left = checked(c_has_left()) /= 0
    end function

    integer function ductile_epoch()
        ductile_epoch = checked(c_epoch())
    end function

    integer function ductile_member_id()
        ductile_member_id = checked(c_member_id())
    end function

    integer function ductile_previous_rank() result(rank)
        rank = c_previous_rank()
        if (rank /= MPI_UNDEFINED) call check(rank)
    end function

    subroutine request_sizes(sizes, group)
        character(*), intent(in) :: sizes
        character(*), intent(in), optional :: group
        if (present(group)) then
            call check(c_request_size(c_text(group), c_text(sizes)))
        else
            call check(c_request_size(sizes=c_text(sizes)))
        end if
    end subroutine

    subroutine request_one_size(sizes, group)
        integer, intent(in) :: sizes
        character(*), intent(in), optional :: group
        character(11) :: text
        write (text, "(i0)") sizes
        call request_sizes(text, group)
    end subroutine

    subroutine ductile_request_snapshot()
        call check(c_request_snapshot())
    end subroutine

    subroutine ductile_tune(settings)
        character(*), intent(in) :: settings
        call check(c_tune(c_text(settings)))
    end subroutine

end module
