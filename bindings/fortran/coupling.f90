! Exchanges with other jobs; <ductile/coupling.h> has the contracts.
module ductile_coupling
    use, intrinsic :: iso_c_binding
    use ductile_c_api
    use mpi_f08, only: MPI_Comm
    implicit none
    private

    public :: ductile_couple, ductile_couple_within, ductile_couple_any, ductile_uncouple, ductile_peer_changes
    integer, parameter, public :: DUCTILE_PEER_NEW = 1, DUCTILE_PEER_RESIZED = 2, DUCTILE_PEER_RECOVERED = 4
    integer, parameter :: max_job_name = 128

    procedure(of_text), bind(C, name="ductile_uncouple") :: c_uncouple
    procedure(of_text), bind(C, name="ductile_peer_changes") :: c_peer_changes

    interface
        integer(c_int) function c_couple(job, comm) bind(C, name="ductile_couple_f")
            import
            character(kind=c_char), intent(in) :: job(*)
            integer(c_int), intent(out) :: comm
        end function
        integer(c_int) function c_couple_within(job, timeout, comm) bind(C, name="ductile_couple_within_f")
            import
            character(kind=c_char), intent(in) :: job(*)
            real(c_double), value :: timeout
            integer(c_int), intent(out) :: comm
        end function
        integer(c_int) function c_couple_any(job, timeout, comm) bind(C, name="ductile_couple_any_f")
            import
            character(kind=c_char), intent(out) :: job(*)
            real(c_double), value :: timeout
            integer(c_int), intent(out) :: comm
        end function
    end interface

    ! Each gives an integer for `use mpi`, or a type(MPI_Comm) for `use mpi_f08`.
    interface ductile_couple
        module procedure couple, couple_f08
    end interface
    interface ductile_couple_within
        module procedure couple_within, couple_within_f08
    end interface
    interface ductile_couple_any
        module procedure couple_any, couple_any_f08
    end interface

contains

    subroutine couple(job, comm)
        character(*), intent(in) :: job
        integer, intent(out) :: comm
        call check(c_couple(c_text(job), comm))
    end subroutine

    subroutine couple_f08(job, comm)
        character(*), intent(in) :: job
        type(MPI_Comm), intent(out) :: comm
        call couple(job, comm%MPI_VAL)
    end subroutine

    logical function couple_within(job, timeout, comm)
        character(*), intent(in) :: job
        real(c_double), intent(in) :: timeout
        integer, intent(out) :: comm
        couple_within = checked(c_couple_within(c_text(job), timeout, comm)) /= 0
    end function

    logical function couple_within_f08(job, timeout, comm)
        character(*), intent(in) :: job
        real(c_double), intent(in) :: timeout
        type(MPI_Comm), intent(out) :: comm
        couple_within_f08 = couple_within(job, timeout, comm%MPI_VAL)
    end function

    logical function couple_any(job, timeout, comm)
        character(:), allocatable, intent(out) :: job
        real(c_double), intent(in) :: timeout
        integer, intent(out) :: comm
        character(kind=c_char) :: name(max_job_name)
        couple_any = checked(c_couple_any(name, timeout, comm)) /= 0
        job = text_of(name)
    end function

    logical function couple_any_f08(job, timeout, comm)
        character(:), allocatable, intent(out) :: job
        real(c_double), intent(in) :: timeout
        type(MPI_Comm), intent(out) :: comm
        couple_any_f08 = couple_any(job, timeout, comm%MPI_VAL)
    end function

    subroutine ductile_uncouple(job)
        character(*), intent(in) :: job
        call check(c_uncouple(c_text(job)))
    end subroutine

    integer function ductile_peer_changes(job)
        character(*), intent(in) :: job
        ductile_peer_changes = checked(c_peer_changes(c_text(job)))
    end function

end module
