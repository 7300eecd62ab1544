! 2-D heat diffusion. Its arguments are the size of the plate and the number of steps.

program heat
    use mpi_f08
    use plate
    implicit none
    real(real64), allocatable :: u(:, :)
    integer(int64) :: step = 0
    integer :: n

    n = read_problem()
    call MPI_Init()
    allocate (u(n, even_share(n)))
    block
        call open_plate(u)
        if (step == 0) call initialise(u)
        do while (.not. is_done(step))
            call advance(u)
            step = step + 1
        end do
        call close_plate()
    end block
    call report(u, step)
    call MPI_Finalize()
end program
