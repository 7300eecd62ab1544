! A port for `ductile verify`, which has forgotten a module variable and a `save` variable.

module physics
    implicit none
    real(8) :: time_step = 1
contains
    subroutine advance(u)
        real(8), intent(inout) :: u(:)
        integer, save :: sweeps = 0
        sweeps = sweeps + 1
        time_step = time_step*0.5d0
        u = u + time_step*sweeps
    end subroutine
end module

program ported
    use ductile
    use physics
    implicit none
    real(8), allocatable, target :: u(:)
    integer, target :: step = 0

    call ductile_init()
    call ductile_track_block("u", u, 24)
    call ductile_track_replicated("step", step)
    do while (ductile_next_epoch())
        do while (step < 12)
            if (ductile_should_resize()) exit
            call advance(u)
            step = step + 1
        end do
    end do
    call ductile_finalize()
end program
