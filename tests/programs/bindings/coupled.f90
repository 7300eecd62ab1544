! With coupled.py: three exchanges, one in each form. This side grows before the last.
program coupled
    use ductile
    use mpi_f08
    implicit none
    type(MPI_Comm) :: comm
    character(:), allocatable :: caller

    call ductile_init()
    do while (ductile_next_epoch())
        if (ductile_epoch() == 0) then
            if (ductile_couple_within("nobody", 0d0, comm)) call ductile_abort("nobody has come")
            call ductile_couple("python", comm)
            call swap("python")
            if (.not. ductile_couple_within("python", 1d3, comm)) call ductile_abort("python is late")
            call swap("python")
            call ductile_request_size("2")
            do while (.not. ductile_should_resize())
            end do
        else
            if (.not. ductile_couple_any(caller, 1d3, comm)) call ductile_abort("python is late")
            call swap(caller)
        end if
    end do
    call ductile_finalize()

contains

    subroutine swap(job)
        character(*), intent(in) :: job
        integer :: heard, rank
        call MPI_Allreduce(1, heard, 1, MPI_INTEGER, MPI_SUM, comm)
        call MPI_Comm_rank(comm, rank)
        if (rank == 0) print "(a, 1x, i0, 1x, l1)", job, heard, ductile_peer_changes(job) == DUCTILE_PEER_NEW
        call ductile_uncouple(job)
    end subroutine

end program
