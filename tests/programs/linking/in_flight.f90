! As in_flight.c with the way "send", through mpi_f08.
program in_flight
  use iso_c_binding
  use mpi_f08
  implicit none
  interface
    integer(c_int) function ductile_init(thread_level) bind(c)
      import
      integer(c_int), value :: thread_level
    end function
    integer(c_int) function ductile_next_epoch() bind(c)
      import
    end function
    integer(c_int) function ductile_should_resize() bind(c)
      import
    end function
    integer(c_int) function ductile_finalize() bind(c)
      import
    end function
  end interface
  integer :: rank, status, number = 42
  logical :: is_released = .false.
  type(MPI_Request) :: request

  status = ductile_init(MPI_THREAD_SINGLE)
  status = ductile_next_epoch()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  if (rank == 1) call MPI_Send(number, 1, MPI_INTEGER, 0, 7, MPI_COMM_WORLD)
  if (rank == 0) print '(a)', 'holding send'
  flush (6)
  do while (.not. is_released)
    if (ductile_should_resize() /= 0) error stop 'resized'
    inquire (file='send', exist=is_released)
    call MPI_Bcast(is_released, 1, MPI_LOGICAL, 0, MPI_COMM_WORLD)
  end do
  if (rank == 0) then
    call MPI_Irecv(number, 1, MPI_INTEGER, 1, 7, MPI_COMM_WORLD, request)
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    print '(a)', 'holding correct'
    flush (6)
  end if
  do while (ductile_should_resize() == 0)
    call MPI_Barrier(MPI_COMM_WORLD)
  end do
  if (ductile_next_epoch() /= 0) print '(a)', 'ended with 1'
  status = ductile_finalize()
end program
