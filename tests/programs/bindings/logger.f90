! As ../logger.cpp. It also reads the file `input`, once before the loop and once through a unit that stays open.
program logger
    use, intrinsic :: iso_c_binding
    use, intrinsic :: iso_fortran_env
    use ductile
    use mpi
    implicit none
    integer, target :: step = 0
    integer :: replaced, binary, scratch, input, first, rank, back, error
    logical :: stops = .false.
    character(20) :: name
    interface
        integer(c_int) function process_id() bind(c, name="getpid")
            import
        end function
        integer(c_int) function usleep(microseconds) bind(c)
            import
            integer(c_int), value :: microseconds
        end function
    end interface

    open (10, file="plain.log")
    write (10, "(a)") "header"
    call dump()
    call ductile_init()
    call ductile_track_replicated("step", step)
    if (ductile_member_id() > 1) write (10, "(a)") "a line that stays in a newcomer's buffer"
    open (newunit=replaced, file="replace.log", status="replace")
    write (replaced, "(a)") "header"
    open (11, file="bare.log")
    open (newunit=binary, file="records.bin", form="unformatted", status="replace")
    write (name, "(a, i0)") "scratch.", ductile_member_id()
    open (newunit=scratch, file=name, status="replace")
    open (newunit=input, file="input")
    read (input, *) back
    close (input)
    open (newunit=input, file="input")

    do while (ductile_next_epoch())
        call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
        read (input, *) back
        rewind (input)
        first = step
        do while (.not. stops)
            if (ductile_should_resize()) exit
            write (scratch, "(i9)") step
            rewind (scratch)
            read (scratch, *) back
            rewind (scratch)
            if (back /= step) call ductile_abort("the scratch file has another step")
            if (rank == 0) then
                write (10, "(i0)") step
                write (11, "(i0)") step
                write (replaced, "(i0)") step
                write (binary) step
                write (12, "(i0)") step
                write (13) step
                call dump()
                if (step == first + 3) write (error_unit, "(2(a, i0))") "epoch ", ductile_epoch(), " pid ", process_id()
                inquire (file="stop", exist=stops)
            end if
            call MPI_Bcast(stops, 1, MPI_LOGICAL, 0, MPI_COMM_WORLD, error)
            error = usleep(5000)
            step = step + 1
        end do
    end do
    if (.not. ductile_has_left() .and. rank == 0) write (error_unit, "(a, i0)") "steps ", step
    call ductile_finalize()
contains
    subroutine dump()
        open (14, file="state")
        write (14, *) step
        close (14)
    end subroutine
end program
