! A job's groups, members and hosts; <ductile/groups.h> has the contracts. An absent `group` is the caller's.
module ductile_groups
    use, intrinsic :: iso_c_binding
    use ductile_c_api
    use mpi_f08, only: MPI_Comm, MPI_UNDEFINED
    implicit none
    private

    public :: ductile_group_name, ductile_group_size, ductile_group_first_rank
    public :: ductile_group_comm, ductile_group_intercomm, ductile_newcomers_intercomm
    public :: ductile_member_of_rank, ductile_rank_of_member, ductile_members_joined, ductile_members_left
    public :: ductile_request_removal, ductile_host, ductile_resource_map

    type :: ductile_host
        character(255) :: name
        integer :: cpus
    end type

    abstract interface
        integer(c_int) function lending_comm(group, comm) bind(C)
            import
            character(kind=c_char), intent(in) :: group(*)
            integer(c_int), intent(out) :: comm
        end function
        integer(c_int) function of_members(members, count) bind(C)
            import
            integer(c_int) :: members(*)
            integer(c_int), value :: count
        end function
    end interface

    procedure(giving_text), bind(C, name="ductile_group_name") :: c_group_name
    procedure(of_text), bind(C, name="ductile_group_size") :: c_group_size
    procedure(of_text), bind(C, name="ductile_group_first_rank") :: c_group_first_rank
    procedure(lending_comm), bind(C, name="ductile_group_comm_f") :: c_group_comm
    procedure(lending_comm), bind(C, name="ductile_group_intercomm_f") :: c_group_intercomm

    interface
        integer(c_int) function c_member_of_rank(rank) bind(C, name="ductile_member_of_rank")
            import
            integer(c_int), value :: rank
        end function
        integer(c_int) function c_rank_of_member(member) bind(C, name="ductile_rank_of_member")
            import
            integer(c_int), value :: member
        end function
        integer(c_int) function c_members_joined(members, count) bind(C, name="ductile_members_joined")
            import
            integer(c_int) :: members(*)
            integer(c_int), value :: count
        end function
        integer(c_int) function c_members_left(members, count) bind(C, name="ductile_members_left")
            import
            integer(c_int) :: members(*)
            integer(c_int), value :: count
        end function
        integer(c_int) function c_request_removal(members, count) bind(C, name="ductile_request_removal")
            import
            integer(c_int) :: members(*)
            integer(c_int), value :: count
        end function
        integer(c_int) function c_newcomers_intercomm(comm) bind(C, name="ductile_newcomers_intercomm_f")
            import
            integer(c_int), intent(out) :: comm
        end function
        integer(c_int) function c_resource_map(hosts, capacity) bind(C, name="ductile_resource_map")
            import
            type(c_host), intent(out) :: hosts(*)
            integer(c_int), value :: capacity
        end function
    end interface

    ! Each gives an integer for `use mpi`, or a type(MPI_Comm) for `use mpi_f08`.
    interface ductile_group_comm
        module procedure group_comm, group_comm_f08
    end interface
    interface ductile_group_intercomm
        module procedure group_intercomm, group_intercomm_f08
    end interface
    interface ductile_newcomers_intercomm
        module procedure newcomers_intercomm, newcomers_intercomm_f08
    end interface

contains

    function ductile_group_name() result(name)
        character(:), allocatable :: name
        name = text_at(c_group_name())
    end function

    function named(group) result(name)
        character(*), intent(in), optional :: group
        character(:, c_char), allocatable :: name
        if (present(group)) then
            name = c_text(group)
        else
            name = c_text(ductile_group_name())
        end if
    end function

    integer function ductile_group_size(group)
        character(*), intent(in), optional :: group
        ductile_group_size = checked(c_group_size(named(group)))
    end function

    integer function ductile_group_first_rank(group)
        character(*), intent(in), optional :: group
        ductile_group_first_rank = checked(c_group_first_rank(named(group)))
    end function

    subroutine group_comm(comm, group)
        integer, intent(out) :: comm
        character(*), intent(in), optional :: group
        call check(c_group_comm(named(group), comm))
    end subroutine

    subroutine group_comm_f08(comm, group)
        type(MPI_Comm), intent(out) :: comm
        character(*), intent(in), optional :: group
        call group_comm(comm%MPI_VAL, group)
    end subroutine

    subroutine group_intercomm(comm, other)
        integer, intent(out) :: comm
        character(*), intent(in) :: other
        call check(c_group_intercomm(c_text(other), comm))
    end subroutine

    subroutine group_intercomm_f08(comm, other)
        type(MPI_Comm), intent(out) :: comm
        character(*), intent(in) :: other
        call group_intercomm(comm%MPI_VAL, other)
    end subroutine

    subroutine newcomers_intercomm(comm)
        integer, intent(out) :: comm
        call check(c_newcomers_intercomm(comm))
    end subroutine

    subroutine newcomers_intercomm_f08(comm)
        type(MPI_Comm), intent(out) :: comm
        call newcomers_intercomm(comm%MPI_VAL)
    end subroutine

    integer function ductile_member_of_rank(rank)
        integer, intent(in) :: rank
        ductile_member_of_rank = checked(c_member_of_rank(rank))
    end function

    integer function ductile_rank_of_member(member) result(rank)
        integer, intent(in) :: member
        rank = c_rank_of_member(member)
        if (rank /= MPI_UNDEFINED) call check(rank)
    end function

    function members_from(list) result(members)
        procedure(of_members) :: list
        integer, allocatable :: members(:)
        integer :: none(0)
        allocate (members(checked(list(none, 0))))
        call check(list(members, size(members)))
    end function

    function ductile_members_joined() result(members)
        integer, allocatable :: members(:)
        members = members_from(c_members_joined)
    end function

    function ductile_members_left() result(members)
        integer, allocatable :: members(:)
        members = members_from(c_members_left)
    end function

    subroutine ductile_request_removal(members)
        integer, intent(in) :: members(:)
        call check(c_request_removal([members], size(members)))
    end subroutine

    function ductile_resource_map() result(hosts)
        type(ductile_host), allocatable :: hosts(:)
        type(c_host), allocatable :: found(:)
        integer :: count, i
        count = 0
        do
            allocate (found(count))
            count = checked(c_resource_map(found, size(found)))
            if (count <= size(found)) exit
            deallocate (found)
        end do
        allocate (hosts(count))
        do i = 1, count
            hosts(i)%name = text_of(found(i)%name)
            hosts(i)%cpus = found(i)%cpus
        end do
    end function

end module
