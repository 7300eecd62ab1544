! As ../streams.cpp, for Fortran's units.
!
!     fortran_streams waiting|lines|fields STEPS
program streams
    use, intrinsic :: iso_c_binding
    use ductile
    implicit none

    interface
        subroutine usleep(microseconds) bind(C)
            import
            integer(c_int), value :: microseconds
        end subroutine
        subroutine pthread_create(thread, attributes, start, argument) bind(C)
            import
            integer(c_long) :: thread
            type(c_ptr), value :: attributes, argument
            type(c_funptr), value :: start
        end subroutine
        subroutine wait_for_input() bind(C)
        end subroutine
    end interface

    integer, target :: step = 0, total = 0
    integer :: steps, fresh_unit, partial_unit, brief_unit, number
    integer(c_long) :: thread
    character(16) :: how, text
    logical :: must_resize

    call get_command_argument(1, how)
    call get_command_argument(2, text)
    read (text, *) steps
    if (how == "waiting") call pthread_create(thread, c_null_ptr, c_funloc(wait_for_input), c_null_ptr)
    open (10, file="numbered.out", position="append")
    open (11, file="busy.out", position="append")
    open (newunit=fresh_unit, file="newunit.out", position="append")
    open (newunit=partial_unit, file="partial.out", position="append")

    call ductile_init()
    call ductile_track_replicated("step", step)
    call ductile_track_replicated("total", total)
    do while (ductile_next_epoch())
        do while (step < steps)
            write (11, "(A)", advance="no") nothing_but_asking()
            if (must_resize) exit
            if (step == 20) then
                if (.not. exists("go")) then
                    call usleep(2000)
                    cycle
                end if
            end if
            if (step == 30) call die_once()
            number = 0
            if (how == "lines") read (*, *) number
            if (how == "fields") read (*, "(I7)", advance="no") number
            total = total + number
            ! This unit's descriptor goes to the snapshot, and its number to the internal WRITE.
            open (newunit=brief_unit, file="closed.out", position="append")
            write (brief_unit, *) step
            close (brief_unit)
            write (text, "(I0)") step
            write (10, "(A)") trim(text)
            write (11, "(A)") trim(text)
            write (fresh_unit, "(A)") trim(text)
            write (partial_unit, "(A, 1X, A)", advance="no") trim(text), " "
            print "(A)", trim(text)
            step = step + 1
            if (step == 20) call ductile_request_snapshot()
        end do
    end do
    if (.not. ductile_has_left()) then
        open (12, file="sum")
        write (12, *) total
        close (12)
    end if
    call ductile_finalize()
    if (how == "waiting") call leave_waiting_thread()

contains

    ! The snapshot is taken in the middle of a WRITE.
    function nothing_but_asking() result(nothing)
        character(0) :: nothing
        must_resize = ductile_should_resize()
        nothing = ""
    end function

    logical function exists(file)
        character(*), intent(in) :: file
        inquire (file=file, exist=exists)
    end function

    subroutine die_once()
        if (.not. exists("die")) return
        call unlink("die")
        call kill(getpid(), 9)
    end subroutine

    ! libgfortran's own clean-up would free the unit under the thread.
    subroutine leave_waiting_thread()
        interface
            subroutine quick_exit(status) bind(C)
                import
                integer(c_int), value :: status
            end subroutine
        end interface
        close (10)
        close (11)
        close (fresh_unit)
        close (partial_unit)
        call quick_exit(0)
    end subroutine

end program

subroutine wait_for_input() bind(C)
    integer :: status
    read (*, *, iostat=status)
end subroutine
