! Uses the Fortran module from a program of the `mpi` module. Its argument names one of the cases at the end.
module layouts
    use, intrinsic :: iso_fortran_env
    use ductile
    use mpi
    implicit none

    type :: settings
        integer :: round = 0
        real(real64) :: scale = 0
    end type

    integer, parameter :: total = 11, extent(3) = [6, 5, 4]
    type(settings), target :: state
    character(5), target :: label = ""
    integer, target :: table(2, 3) = 0
    real(real32), allocatable, target :: history(:), weighed(:)
    complex(real64), allocatable, target :: rows(:, :), few(:)
    integer, allocatable, target :: cells(:, :, :, :), matrix(:, :), particles(:, :), values(:)
    integer(int64), allocatable, target :: offsets(:)
    integer :: tokens = 0, rank, ranks, error

contains

    subroutine expect(condition, what)
        logical, intent(in) :: condition
        character(*), intent(in) :: what
        if (.not. condition) call ductile_abort("wrong: "//what)
    end subroutine

    real(real64) function weight(item)
        integer(int64), intent(in) :: item
        weight = merge(100, 1, item == 1)
    end function

    integer(int64) function one_each(part, parts)
        integer, intent(in) :: part, parts
        one_each = total + 1 - (parts - part)
    end function

    integer function owner(item, parts)
        integer, intent(in) :: item(:), parts
        owner = mod(item(2), parts)
    end function

    subroutine pack_tokens(packer)
        type(ductile_packer), intent(in) :: packer
        call ductile_pack(packer, packer%new_size - 1, transfer(tokens, [0_int8]))
        tokens = 0
    end subroutine

    subroutine unpack_tokens(parcel)
        integer(int8), intent(in) :: parcel(:)
        tokens = tokens + transfer(parcel, tokens)
    end subroutine

    subroutine track_early()
        call ductile_track_replicated("state", state)
        call ductile_track_replicated("label", label)
        call ductile_track_replicated("table", table)
        call ductile_track_replicated_list("history", history)
        call ductile_track_block("rows  ", rows, total, item_shape=[2])
        call ductile_track_partition("by weight", int(total, int64), weight)
        call ductile_track_partition("chosen", total, first=one_each)
        call ductile_track_block_on("weighed", weighed, "by weight")
        call ductile_track_ragged("ragged", values, offsets, "chosen")
        call ductile_track_matrix("matrix", matrix, [7, 5], [2, 2])
        call ductile_track_items("particles", particles, [2], owner)
        call ductile_track_packed("tokens", pack_tokens, unpack_tokens)
        call expect(allocated(rows) .and. allocated(matrix) .and. size(rows) == 0, "arrays before the first epoch")
    end subroutine

    subroutine track_in_each_epoch()
        call ductile_track_grid("cells", cells, extent, ghost=[1, 2, 0], item_shape=[2])
        call ductile_track_block("few", few, 2)
    end subroutine

    function items_of(name) result(items)
        character(*), intent(in) :: name
        integer, allocatable :: items(:)
        type(ductile_block) :: share
        integer :: i
        share = ductile_block_of(name)
        items = [(int(share%first) + i, i=0, int(share%count) - 1)]
    end function

    ! Writes the values in the first epoch, and checks them in all.
    subroutine visit_blocks(is_fresh)
        logical, intent(in) :: is_fresh
        complex(real64), allocatable :: next(:, :)
        integer, allocatable :: own(:)
        integer :: i, k
        own = items_of("rows")
        call expect(all(shape(rows) == [2, size(own)]) .and. all(lbound(rows) == 1), "the bounds of a block")
        if (is_fresh) call expect(all(nint(abs(rows)) == 0), "a fresh block")
        if (is_fresh) rows = cmplx(spread(own, 1, 2), spread([1, 2], 2, size(own)), real64)
        call expect(all(nint(rows(1, :)%re) == own) .and. all(nint(rows(2, :)%im) == 2), "a block")
        call expect(ductile_rank_of("rows", own(1)) == rank, "the rank of an item")
        call expect(ductile_rank_of("rows", total) == ranks - 1, "the rank of the last item")
        next = rows
        call move_alloc(next, rows)

        if (is_fresh) few = items_of("few")
        call expect(allocated(few) .and. all(nint(real(few)) == items_of("few")), "a block that some ranks lack")
        if (is_fresh) weighed = items_of("weighed")
        call expect(all(nint(weighed) == items_of("weighed")), "a block on a partition")
        if (.not. is_fresh .and. ranks > 1) call expect(ductile_rank_of("weighed", 2) > 0, "weights")

        own = items_of("ragged")
        if (rank > 0) call expect(size(own) == 1, "chosen boundaries")
        if (is_fresh) values = [((own(i), k=1, own(i)), i=1, size(own))]
        if (is_fresh) offsets = [(sum(own(:i)), i=0, size(own))]
        call expect(all(offsets(2:) - offsets(:size(own)) == own), "offsets")
        call expect(all(values == [((own(i), k=1, own(i)), i=1, size(own))]), "ragged rows")
    end subroutine

    subroutine visit_grid(is_fresh)
        logical, intent(in) :: is_fresh
        type(ductile_grid) :: share
        integer :: i, j, k, place(3)
        share = ductile_grid_of("cells")
        call expect(all(lbound(cells) == [1, 0, -1, 1]), "the lower bounds of a grid")
        call expect(all(ubound(cells) == [2_int64, share%count + [1, 2, 0]]), "the upper bounds of a grid")
        do k = 1, ubound(cells, 4)
            do j = -1, ubound(cells, 3)
                do i = 0, ubound(cells, 2)
                    place = int(share%first) + [i, j, k] - 1
                    if (any(place < 1 .or. place > extent)) cycle
                    if (is_fresh) cells(:, i, j, k) = [1, -1]*sum(place*[1, 10, 100])
                    call expect(all(cells(:, i, j, k) == [1, -1]*sum(place*[1, 10, 100])), "a grid")
                end do
            end do
        end do
    end subroutine

    subroutine visit_matrix(is_fresh)
        logical, intent(in) :: is_fresh
        type(ductile_matrix) :: share
        integer :: i, j, place(2)
        share = ductile_matrix_of("matrix")
        call expect(all(shape(matrix) == share%count), "the shape of a matrix")
        do j = 0, size(matrix, 2) - 1
            do i = 0, size(matrix, 1) - 1
                place = ([i, j]/2*share%ranks + share%coords)*2 + mod([i, j], 2)
                if (is_fresh) matrix(i + 1, j + 1) = sum(place*[1, 10])
                call expect(matrix(i + 1, j + 1) == sum(place*[1, 10]), "a matrix")
            end do
        end do
    end subroutine

    subroutine visit_others(is_fresh)
        logical, intent(in) :: is_fresh
        integer :: i, sums(3)
        if (is_fresh) then
            state%scale = 7
            label = "hello"
            table = reshape([(i, i=1, 6)], [2, 3])
            if (rank == 0) particles = reshape([(-i, i, i=1, 20)], [2, 20])
            if (rank == 0) tokens = 42
            call ductile_rebalance()
        end if
        call expect(nint(state%scale) == 7 .and. label == "hello" .and. table(2, 3) == 6, "replicated values")
        call expect(size(history) == state%round .and. all(nint(history) == [(i, i=1, state%round)]), "a list")
        history = [history, real(state%round + 1)]
        call expect(all(mod(particles(2, :), ranks) == rank) .and. all(sum(particles, 1) == 0), "owners")
        sums = [size(particles, 2), sum(particles(2, :)), tokens]
        call MPI_Allreduce(MPI_IN_PLACE, sums, 3, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
        call expect(all(sums == [20, 210, 42]), "items and packed data")
    end subroutine

    subroutine describe_members()
        type(ductile_host), allocatable :: hosts(:)
        integer :: comm, own_size, newcomers
        call ductile_group_comm(comm)
        call MPI_Comm_size(comm, own_size, error)
        call expect(own_size == ductile_group_size() .and. ductile_group_first_rank() == 0, "the group")
        call expect(ductile_rank_of_member(ductile_member_id()) == rank, "rank_of_member")
        call expect(ductile_rank_of_member(999) == MPI_UNDEFINED, "a stranger")
        call expect(any(ductile_members_joined() == ductile_member_of_rank(rank)) .eqv. &
                    ductile_previous_rank() == MPI_UNDEFINED, "members_joined")
        call ductile_newcomers_intercomm(comm)
        newcomers = 0
        if (comm /= MPI_COMM_NULL) call MPI_Comm_remote_size(comm, newcomers, error)
        hosts = ductile_resource_map()
        call expect(size(hosts) == 1 .and. ductile_time() > 0, "the resource map and the time")
        if (rank == 0) print "(*(g0))", "epoch ", ductile_epoch(), " of ", ductile_group_name(), " size ", ranks, &
            " newcomers ", newcomers, " left ", size(ductile_members_left())
    end subroutine

    subroutine go_through_sizes()
        call track_early()
        do while (ductile_next_epoch())
            call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
            call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
            call track_in_each_epoch()
            call visit_blocks(ductile_is_fresh())
            call visit_grid(ductile_is_fresh())
            call visit_matrix(ductile_is_fresh())
            call visit_others(ductile_is_fresh())
            call describe_members()
            state%round = state%round + 1
            if (state%round == 3) exit
            if (rank == 0) call ask_for_next_epoch()
            do while (.not. ductile_sync())
                call pause()
            end do
        end do
        if (ductile_has_left()) call expect(allocated(cells) .and. size(cells) + size(rows) == 0, "a leaver's arrays")
        if (.not. ductile_has_left()) call ductile_untrack("cells")
    end subroutine

    ! It starts on one rank, and the newcomer fills its arrays too.
    subroutine track_after_filling()
        allocate (rows(2, total), source=(7.0_real64, 0))
        call ductile_track_block("rows", rows, total, item_shape=[2])
        do while (ductile_next_epoch())
            if (.not. allocated(matrix)) allocate (matrix(7, 5), source=merge(7, -1, ductile_is_fresh()))
            call ductile_track_matrix("matrix", matrix, [7, 5], [2, 2])
            call expect(size(rows) > 0 .and. all(nint(rows%re) == 7), "the filled block")
            call expect(size(matrix) > 0 .and. all(matrix == 7), "the filled matrix")
            if (.not. ductile_is_fresh()) exit
            call ductile_request_size(2)
            do while (.not. ductile_sync())
                call pause()
            end do
        end do
    end subroutine

    subroutine ask_for_next_epoch()
        integer :: status
        call get_environment_variable("SUSPEND", status=status)
        if (ductile_is_fresh()) then
            call ductile_request_size(4)
        else if (status == 0) then
            call ductile_request_snapshot()
        else
            call ductile_request_removal([ductile_member_id()])
        end if
    end subroutine

    subroutine pause()
        type(ductile_event) :: event
        if (ductile_next_event(event, 0.01_real64)) call expect(event%kind /= DUCTILE_REFUSED, event%text)
    end subroutine

    subroutine bid_for_an_offer()
        type(ductile_event) :: event
        call ductile_listen()
        do while (ductile_next_epoch())
            if (ductile_group_size() > 1) exit
            call ductile_request_size("1..2")
            do while (.not. ductile_should_resize())
                if (.not. ductile_next_event(event, 0.01_real64)) cycle
                if (event%kind /= DUCTILE_OFFER) cycle
                print "(*(g0))", "offer of ", event%slots
                call ductile_bid(event%id, event%slots, 2.0_real64)
            end do
        end do
    end subroutine

end module

! The one case that uses mpi_f08, for its kind of handle.
subroutine meet_other_group()
    use ductile
    use layouts, only: expect
    use mpi_f08
    implicit none
    type(MPI_Comm) :: comm
    character(3) :: other
    integer :: size
    call expect(ductile_next_epoch(), "the first epoch")
    other = merge("air", "sea", ductile_group_name() == "sea")
    call ductile_group_comm(comm, other)
    call expect(comm == MPI_COMM_NULL, "another group's communicator")
    call ductile_newcomers_intercomm(comm)
    call expect(comm == MPI_COMM_NULL, "newcomers in the first epoch")
    call ductile_group_intercomm(comm, other)
    call MPI_Comm_remote_size(comm, size)
    call expect(size == ductile_group_size(other), "the other group's size")
    print "(*(g0))", other, " has ", size, " from rank ", ductile_group_first_rank(other)
end subroutine

program fortran_api
    use layouts
    implicit none
    character(20) :: case
    call get_command_argument(1, case)
    call ductile_init(MPI_THREAD_FUNNELED)
    select case (case)
    case ("layouts")
        call go_through_sizes()
    case ("offer")
        call bid_for_an_offer()
    case ("groups")
        call meet_other_group()
    case ("no_item_shape")
        call ductile_track_block("rows", rows, total)
    case ("section")
        call ductile_track_replicated("table", table(1, :))
    case ("unallocated")
        call ductile_track_replicated("history", history)
    case ("own_bounds")
        allocate (rows(0:1, total))
        call ductile_track_block("rows", rows, total, item_shape=[2])
    case ("later_bounds")
        call ductile_track_block("few", few, 2)
        do while (ductile_next_epoch())
            deallocate (few)
            allocate (few(-1:0))
        end do
    case ("filled")
        call track_after_filling()
    case ("other_size")
        allocate (weighed(3), source=1.0)
        call ductile_track_block("weighed", weighed, 2)
        call expect(ductile_next_epoch(), "the first epoch")
    case ("other_shape")
        allocate (matrix(5, 7), source=1)
        call ductile_track_matrix("matrix", matrix, [7, 5], [2, 2])
        call expect(ductile_next_epoch(), "the first epoch")
    case ("real_total")
        call ductile_track_block("few", few, 1e6)
    case ("tracked_twice")
        call ductile_track_block("few", few, 2)
        call ductile_track_block("many", few, 2)
    end select
    call ductile_finalize()
end program
