! The solver of plate.hpp. A row of the plate is a column of `u`. Plain MPI: nothing here knows of Ductile.
module plate
    use, intrinsic :: iso_fortran_env, only: error_unit, int64, real64
    use mpi_f08
    implicit none
    private

    public :: int64, real64, read_problem, even_share, open_plate, close_plate, initialise, is_done, advance, report

    integer :: n  ! Rows, and columns.
    integer(int64) :: steps
    integer :: rows, first, up, down
    type(MPI_Comm) :: owners
    real(real64), allocatable :: old(:, :)  ! A copy of this rank's rows, between one row of each neighbour.

contains

    integer function read_problem() result(plate_size)
        character(32) :: words(2)
        integer :: status
        call get_command_argument(1, words(1))
        call get_command_argument(2, words(2))
        read (words, *, iostat=status) n, steps
        if (status /= 0 .or. n < 3 .or. n > 100000 .or. steps < 0) then
            write (error_unit, "(a)") "the arguments are SIZE (3 to 100000) and STEPS. A file called STOP ends the run"
            stop 2
        end if
        plate_size = n
    end function

    integer function world_rank()
        call MPI_Comm_rank(MPI_COMM_WORLD, world_rank)
    end function

    integer function even_share(total)
        integer, intent(in) :: total
        integer :: ranks
        call MPI_Comm_size(MPI_COMM_WORLD, ranks)
        even_share = (total + ranks - 1 - world_rank())/ranks
    end function

    integer function rows_before(own_rows)
        integer, intent(in) :: own_rows
        call MPI_Scan(own_rows, rows_before, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD)
        rows_before = rows_before - own_rows
    end function

    subroutine open_plate(u)
        real(real64), intent(in) :: u(:, :)
        integer :: rank
        rows = size(u, 2)
        first = rows_before(rows)
        allocate (old(n, 0:rows + 1))
        ! With more ranks than rows, some have none and are nobody's neighbour.
        call MPI_Comm_split(MPI_COMM_WORLD, min(rows, 1), 0, owners)
        call MPI_Comm_rank(owners, rank)
        up = merge(rank - 1, MPI_PROC_NULL, first > 0)
        down = merge(rank + 1, MPI_PROC_NULL, first + rows < n)
    end subroutine

    subroutine close_plate()
        call MPI_Comm_free(owners)
        deallocate (old)
    end subroutine

    subroutine initialise(u)
        real(real64), intent(out) :: u(0:, first:)
        integer :: row, i
        do concurrent(row=first:first + rows - 1, i=0:n - 1)
            u(i, row) = merge(100, 20 + mod(row*7 + i*3, 11), row == 0)
        end do
    end subroutine

    logical function is_done(step)
        integer(int64), intent(in) :: step
        is_done = step >= steps
        if (is_done .or. mod(step, 50_int64) /= 0) return
        if (world_rank() == 0) inquire (file="STOP", exist=is_done)
        call MPI_Allreduce(MPI_IN_PLACE, is_done, 1, MPI_LOGICAL, MPI_LOR, MPI_COMM_WORLD)
    end function

    subroutine advance(u)
        real(real64), intent(inout) :: u(:, :)
        integer :: row
        if (rows == 0) return
        old(:, 1:rows) = u
        call MPI_Sendrecv(old(:, 1), n, MPI_REAL8, up, 0, old(:, rows + 1), n, MPI_REAL8, down, 0, owners, &
                          MPI_STATUS_IGNORE)
        call MPI_Sendrecv(old(:, rows), n, MPI_REAL8, down, 0, old(:, 0), n, MPI_REAL8, up, 0, owners, &
                          MPI_STATUS_IGNORE)
        do row = max(1, 2 - first), min(rows, n - 1 - first)
            ! Without the parentheses, a compiler may add in any order.
            u(2:n - 1, row) = (((old(2:n - 1, row - 1) + old(2:n - 1, row + 1)) + old(:n - 2, row)) + old(3:, row))/4
        end do
    end subroutine

    ! The checksum covers every bit and its place. Fortran's integers do not wrap, so it is summed in 16-bit digits.
    subroutine report(u, step)
        real(real64), intent(in) :: u(:, :)
        integer(int64), intent(in) :: step
        integer(int64) :: digits(0:3), weight
        integer :: row, i, digit
        digits = 0
        weight = 2_int64*rows_before(size(u, 2))*n + 1
        do row = 1, size(u, 2)
            do i = 1, n
                digits = carried(digits + weight*ibits(transfer(u(i, row), 0_int64), [0, 16, 32, 48], 16))
                weight = weight + 2
            end do
        end do
        call MPI_Allreduce(MPI_IN_PLACE, digits, 4, MPI_INTEGER8, MPI_SUM, MPI_COMM_WORLD)
        digits = carried(digits)
        if (world_rank() /= 0) return
        print "(a, i0, a, 4a)", "steps ", step, " checksum ", (hex(digits(digit)), digit=3, 0, -1)
    end subroutine

    pure function carried(sums) result(digits)
        integer(int64), intent(in) :: sums(0:3)
        integer(int64) :: digits(0:3)
        integer :: digit
        digits = sums
        do digit = 1, 3
            digits(digit) = digits(digit) + shiftr(digits(digit - 1), 16)
        end do
        digits = ibits(digits, 0, 16)
    end function

    pure character(4) function hex(digit)
        integer(int64), intent(in) :: digit
        character, parameter :: figures(0:15) = transfer("0123456789abcdef", "a", 16)
        hex = transfer(figures(ibits(digit, [12, 8, 4, 0], 4)), hex)
    end function

end module
