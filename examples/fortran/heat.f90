! 2-D heat diffusion. Its arguments are the size of the plate and the number of steps.

program heat
    use ductile
    use plate
    implicit none
    real(real64), allocatable :: u(:, :)
    integer(int64) :: step = 0
    integer :: n
    target :: u, step

    n = read_problem()
    call ductile_init()
    call ductile_track_block("u", u, n, item_shape=[n])
    call ductile_track_replicated("step", step)
    do while (ductile_next_epoch())
        call open_plate(u)
        if (step == 0) call initialise(u)
        do while (.not. (is_done(step) .or. ductile_should_resize()))
            call advance(u)
            step = step + 1
        end do
        call close_plate()
    end do
    if (.not. ductile_has_left()) call report(u, step)
    call ductile_finalize()
end program
