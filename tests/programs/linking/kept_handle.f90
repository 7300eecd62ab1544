! Keeps a Fortran communicator from epoch 0 and uses it in epoch 1, where a new one would have its number.
program kept_handle
  use iso_c_binding
  implicit none
  include 'mpif.h'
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
    integer(c_int) function ductile_request_size(group, sizes) bind(c)
      import
      type(c_ptr), value :: group
      character(kind=c_char) :: sizes(*)
    end function
  end interface
  integer :: old, new, ranks, status

  status = ductile_init(MPI_THREAD_SINGLE)
  status = ductile_next_epoch()
  call MPI_Comm_dup(MPI_COMM_WORLD, old, status)
  status = ductile_request_size(c_null_ptr, '1' // c_null_char)
  do while (ductile_should_resize() == 0)
    call MPI_Barrier(old, status)
  end do
  if (ductile_next_epoch() == 0) stop

  call MPI_Comm_dup(MPI_COMM_WORLD, new, status)
  call MPI_Comm_size(new, ranks, status)
  print '(a, i0)', 'new size=', ranks
  flush (6)
  call MPI_Comm_size(old, ranks, status)
  print '(a, i0)', 'old size=', ranks
end program
