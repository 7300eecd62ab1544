! Saves and loads Fortran's arrays. Its argument names one of the cases at the end.
program saving
    use, intrinsic :: iso_fortran_env
    use ductile
    use mpi_f08
    implicit none

    type :: particle
        real(real64) :: charge = 0, mass = 0
        integer(int64) :: id = 0
    end type

    type :: tile
        real(real32), allocatable :: faces(:)
    end type

    integer, parameter :: total = 7
    real(real64), allocatable :: q(:, :, :), positions(:, :), masses(:)
    real(real64), target :: time = 0
    integer, allocatable, target :: global(:, :), none(:)
    integer(int8), allocatable :: tall(:, :, :, :, :, :, :, :, :, :, :, :, :, :, :)
    complex(real64), allocatable, target :: wide(:, :)
    complex(real64), pointer :: backwards(:, :)
    logical, target :: flags(-1:1) = .false.
    character(3), allocatable :: words(:)
    type(particle), allocatable :: particles(:), weighed(:)
    type(tile), target :: tiles(2)
    integer, allocatable, save :: ids(:), assigned(:, :)  ! Allocated by intrinsic functions.
    integer :: rank, ranks, first, last, saves = 0
    character(20) :: case

    call get_command_argument(1, case)
    call ductile_init()
    do while (ductile_next_epoch())
        call MPI_Comm_rank(MPI_COMM_WORLD, rank)
        call MPI_Comm_size(MPI_COMM_WORLD, ranks)
        first = total*rank/ranks + 1
        last = total*(rank + 1)/ranks
        select case (case)
        case ("arrays")
            call arrays()
        case ("bad_put", "unallocated", "fails", "dead_host")
            call failing()
        case default
            call bad_get()
        end select
    end do
    call ductile_finalize()

contains

    subroutine expect(condition, what)
        logical, intent(in) :: condition
        character(*), intent(in) :: what
        if (.not. condition) call ductile_abort("wrong: "//what)
    end subroutine

    subroutine resize_to(size)
        integer, intent(in) :: size
        if (rank == 0) call ductile_request_size(size)
        do while (.not. ductile_should_resize())
            call pause_briefly()
        end do
    end subroutine

    subroutine pause_briefly()
        interface
            subroutine usleep(microseconds) bind(C)
                use, intrinsic :: iso_c_binding
                integer(c_int), value :: microseconds
            end subroutine
        end interface
        call usleep(1000)
    end subroutine

    subroutine carry_all()
        integer :: t
        call ductile_carry("q", q, first=[first, 1, 1], ghost=[2, 1, 0])
        call ductile_carry("global  ", global, ghost=[0_int64, 1_int64])
        call ductile_carry("none", none)
        call ductile_carry("assigned", assigned, [1, first])
        call ductile_carry("tall", tall, [(1, t=1, 14), first], split=15)
        call ductile_carry("backwards", backwards)
        call ductile_carry("flags", flags)
        call ductile_carry("time", time)
        call ductile_carry("words", words, first + 2_int64**40)
        if (ductile_is_saving()) then
            call ductile_put("masses", [weighed%mass], first)
            call ductile_put_ids("particles", particles, [particles%id])
        else
            call ductile_get("masses", masses, first)
            call ductile_get_ids("particles", particles, ids)
        end if
        do t = 1, 2
            call ductile_carry("faces", tiles(t)%faces)
        end do
        call ductile_carry_ids("positions", positions(:3, :), int(ids, int64))
    end subroutine

    subroutine arrays()
        integer :: i, t, n, lower(2), upper(2)
        integer(int64), allocatable :: near(:)
        n = last - first + 1
        if (allocated(q)) deallocate (q, positions, global, none, tall, wide, words, particles, weighed, masses)
        ids = pack([(i, i=total, 1, -1)], [(mod(i, ranks) == rank, i=0, total - 1)])
        assigned = spread([(0, i=first, last)], 1, 2)
        allocate (q(-1:n + 2, 0:3, 2), positions(4, size(ids)), source=-1.0_real64)
        allocate (global(-1:0, first - 1:last + 1), none(0), source=-1)
        allocate (tall(2, 1, 1, 1, 1, 1, 1, 1, 3, 1, 1, 1, 1, 1, n), source=0_int8)
        allocate (wide(1, 2*n), source=(0.0_real64, 0.0_real64))
        allocate (words(n), particles(size(ids)), weighed(n), masses(n))
        backwards(0:, first:) => wide(:, 2*n:1:-2)
        tiles = tile()
        allocate (tiles(1)%faces(first:first + 1), tiles(2)%faces(first + 1:last + 1), source=0.0)
        time = 0
        flags = .false.

        call ductile_save_and_load(carry_all)
        if (ductile_is_fresh()) then
            q(1:n, 1:2, :) = reshape([((i + 10*t, i=first, last), t=1, 4)], [n, 2, 2])
            global(:, first:last) = reshape([(i, i=2*first, 2*last + 1)], [2, n])
            tall = reshape([(int(i, int8), i=6*first, 6*last + 5)], shape(tall))
            backwards(0, :) = [(cmplx(i, -i, real64), i=first, last)]
            assigned(2, :) = [(i, i=first, last)]
            flags = [.true., .false., .true.]
            time = 2.5
            words = [(repeat(achar(64 + i), 3), i=first, last)]
            masses = [(i, i=first, last)]
            tiles(1)%faces(:) = [first, first + 1]
            tiles(2)%faces(:) = [(i, i=first + 1, last + 1)]
            particles = [(particle(0, 2*ids(i), ids(i)), i=1, size(ids))]
            positions(:3, :) = spread(ids, 1, 3)
        else
            call ductile_ids_within("positions", [real(real64) :: first, 0], [real(real64) :: last + 1, 9], near)
            call expect(size(near) == n .and. all(near == [(i, i=first, last)]), "the ids within")
            call ductile_saved_box("global", lower, upper)
            call expect(all(lower == [-1, 1] .and. upper == [0, total]), "the saved box")
        end if

        call expect(all(nint(q(1:n, 1:2, :)) == reshape([((i + 10*t, i=first, last), t=1, 4)], [n, 2, 2])), "q")
        call expect(count(q < 0) == size(q) - 4*n .and. count(global < 0) == 4, "the ghosts")
        call expect(all([global(:, first:last)] == [(i, i=2*first, 2*last + 1)]), "global")
        call expect(all(assigned(2, :) == [(i, i=first, last)] .and. assigned(1, :) == 0), "assigned")
        call expect(all([tall] == [(i, i=6*first, 6*last + 5)]), "tall")
        call expect(all(nint(aimag(backwards(0, :))) == [(-i, i=first, last)]) .and. all(abs(wide(1, ::2)) < 0.5), "wide")
        call expect(all(flags .eqv. [.true., .false., .true.]) .and. nint(2*time) == 5, "flags and time")
        call expect(all(words == [(repeat(achar(64 + i), 3), i=first, last)]), "words")
        call expect(all(nint(masses) == [(i, i=first, last)]), "masses")
        weighed(:)%mass = masses
        call expect(all(nint([tiles(1)%faces, tiles(2)%faces(first + 2:)]) == [(i, i=first, last + 1)]), "faces")
        call expect(all(particles%id == ids .and. nint(particles%mass) == 2*ids), "particles")
        call expect(all(nint(positions(:3, :)) == spread(ids, 1, 3)) .and. all(positions(4, :) < 0), "positions")
        if (rank == 0) print "(a, i0)", "checked ", ranks
        if (ductile_epoch() < 2) call resize_to(3 - ductile_epoch())
    end subroutine

    subroutine save_badly()
        saves = saves + 1
        if (case == "bad_put") call ductile_put("flags", flags, [1, 1])
        if (case == "unallocated") call ductile_put("none", none)
        if (case == "fails") call ductile_fail_save("the solver is in mid-step")
    end subroutine

    subroutine failing()
        interface
            subroutine hook_and_return()
            end subroutine
        end interface
        type(ductile_event) :: event
        call ductile_listen()
        call ductile_on_save(save_badly)
        if (case == "dead_host") call hook_and_return()
        call ductile_request_size(2)
        do
            call expect(.not. ductile_should_resize(), "the resize is dropped")
            if (.not. ductile_next_event(event, 0.001_real64)) cycle
            if (event%kind == DUCTILE_REFUSED) exit
        end do
        print "(a)", "goes on"
    end subroutine

    subroutine save_numbers()
        call ductile_put("u", 2*[1.0_real64, 2.0_real64], 1)
    end subroutine

    subroutine get_into_local()
        real(real64) :: local(2)
        call ductile_get("u", local, 1)
    end subroutine

    subroutine bad_get()
        integer(int64) :: whole(2)
        call ductile_on_save(save_numbers)
        if (ductile_is_fresh()) then
            call resize_to(2)
        else if (case == "other_type") then
            call ductile_get("u", whole, 1)
        else if (case == "component") then
            allocate (particles(2))
            call ductile_get("u", particles%mass, 1)
        else if (case == "id_component") then
            allocate (particles(2))
            call ductile_get_ids("u", whole, particles%id)
        else if (case == "real_first") then
            call ductile_get("u", whole, 1.0)
        else
            call ductile_save_and_load(get_into_local)
        end if
    end subroutine

end program

subroutine hook_and_return()
    use ductile
    implicit none
    integer, volatile :: on_stack
    on_stack = 1
    call ductile_on_save(hook)
contains
    subroutine hook()
        on_stack = on_stack + 1
    end subroutine
end subroutine
