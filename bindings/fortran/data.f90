! The calls for tracked data that take no array; <ductile/data.h> has the contracts. Items and cells count from 1.
module ductile_data
    use, intrinsic :: iso_c_binding
    use ductile_c_api
    use ductile_layouts, only: track_bytes
    use ductile_variables, only: c_grid_of, c_matrix_of, check_bounds, forget_variables, settle_variables
    implicit none
    private

    public :: ductile_track_replicated, ductile_track_partition, ductile_track_packed, ductile_pack
    public :: ductile_untrack, ductile_rebalance, ductile_block_of, ductile_grid_of, ductile_matrix_of, ductile_rank_of

    type, public :: ductile_block
        integer(c_int64_t) :: first, count
    end type

    type, public :: ductile_grid
        integer(c_int64_t) :: first(3), count(3)
        integer :: ranks(3), coords(3)
    end type

    type, public :: ductile_matrix
        integer(c_int64_t) :: count(2)
        integer :: ranks(2), coords(2)
    end type

    ! `new_rank` is -1 where this process keeps nothing.
    type, public :: ductile_packer
        integer :: new_rank, new_size
        type(c_ptr), private :: handle
    end type

    abstract interface
        real(c_double) function weight_callback(item)
            import
            integer(c_int64_t), intent(in) :: item
        end function
        integer(c_int64_t) function first_callback(rank, size)
            import
            integer, intent(in) :: rank, size
        end function
        subroutine pack_callback(packer)
            import
            type(ductile_packer), intent(in) :: packer
        end subroutine
        subroutine unpack_callback(parcel)
            import
            integer(c_int8_t), intent(in) :: parcel(:)
        end subroutine
    end interface

    type :: callbacks
        character(:), allocatable :: name
        procedure(weight_callback), pointer, nopass :: weight => null()
        procedure(first_callback), pointer, nopass :: first => null()
        procedure(pack_callback), pointer, nopass :: pack => null()
        procedure(unpack_callback), pointer, nopass :: unpack => null()
        type(callbacks), pointer :: next => null()
    end type

    ! One for each name that has ever had any.
    type(callbacks), pointer :: all_callbacks => null()

    procedure(of_text), bind(C, name="ductile_untrack") :: c_untrack
    procedure(of_nothing), bind(C, name="ductile_rebalance") :: c_rebalance

    interface
        integer(c_int) function c_track_partition(name, total, split) bind(C, name="ductile_track_partition")
            import
            character(kind=c_char), intent(in) :: name(*)
            integer(c_int64_t), value :: total
            type(c_callbacks), intent(in) :: split
        end function
        integer(c_int) function c_track_packed(name, packing) bind(C, name="ductile_track_packed")
            import
            character(kind=c_char), intent(in) :: name(*)
            type(c_callbacks), intent(in) :: packing
        end function
        integer(c_int) function c_pack(packer, to, data, bytes) bind(C, name="ductile_pack")
            import
            type(c_ptr), value :: packer
            integer(c_int), value :: to
            integer(c_int8_t), intent(in) :: data(*)
            integer(c_size_t), value :: bytes
        end function
        integer(c_int) function c_block_of(name, rank, block) bind(C, name="ductile_block_of")
            import
            character(kind=c_char), intent(in) :: name(*)
            integer(c_int), value :: rank
            type(c_block), intent(out) :: block
        end function
        integer(c_int) function c_rank_of(name, item) bind(C, name="ductile_rank_of")
            import
            character(kind=c_char), intent(in) :: name(*)
            integer(c_int64_t), value :: item
        end function
    end interface

    ! The typed modules add arrays to it.
    interface ductile_track_replicated
        module procedure track_scalar
    end interface

contains

    subroutine track_scalar(name, value)
        character(*), intent(in) :: name
        class(*), intent(inout), target :: value
        integer, parameter :: unicode = selected_char_kind("ISO_10646")
        integer(c_size_t) :: bits
        ! For a polymorphic string, gfortran's storage_size is that of one character.
        select type (value)
        type is (character(*))
            bits = storage_size("a")*len(value, c_size_t)
        type is (character(*, unicode))
            bits = storage_size(unicode_"a")*len(value, c_size_t)
        class default
            bits = storage_size(value, c_size_t)
        end select
        call track_bytes(name, location_of(value), bits/8)
    end subroutine

    type(c_ptr) function location_of(value)
        type(*), target :: value
        location_of = c_loc(value)
    end function

    subroutine ductile_track_partition(name, total, weight, first)
        character(*), intent(in) :: name
        class(*), intent(in) :: total
        procedure(weight_callback), optional :: weight
        procedure(first_callback), optional :: first
        type(callbacks), pointer :: own
        type(c_callbacks) :: split
        own => callbacks_of(name)
        split%context = c_loc(own)
        if (present(weight)) then
            own%weight => weight
            split%one = c_funloc(ask_weight)
        end if
        if (present(first)) then
            own%first => first
            split%other = c_funloc(ask_first)
        end if
        call check(c_track_partition(c_text(name), wide(total), split))
    end subroutine

    subroutine ductile_track_packed(name, pack, unpack)
        character(*), intent(in) :: name
        procedure(pack_callback) :: pack
        procedure(unpack_callback) :: unpack
        type(callbacks), pointer :: own
        own => callbacks_of(name)
        own%pack => pack
        own%unpack => unpack
        call check(c_track_packed(c_text(name), c_callbacks(c_funloc(pack_all), c_funloc(unpack_one), c_loc(own))))
    end subroutine

    subroutine ductile_pack(packer, to, parcel)
        type(ductile_packer), intent(in) :: packer
        integer, intent(in) :: to
        integer(c_int8_t), intent(in) :: parcel(:)
        call check(c_pack(packer%handle, to, parcel, size(parcel, kind=c_size_t)))
    end subroutine

    subroutine ductile_untrack(name)
        character(*), intent(in) :: name
        call check(c_untrack(c_text(name)))
        call forget_variables(name, [c_container ::])
    end subroutine

    subroutine ductile_rebalance()
        call check_bounds()
        call check(c_rebalance())
        call settle_variables(has_crossed=.false.)
    end subroutine

    type(ductile_block) function ductile_block_of(name, rank) result(share)
        character(*), intent(in) :: name
        integer, intent(in), optional :: rank
        type(c_block) :: block
        call check(c_block_of(c_text(name), or_this_rank(rank), block))
        share = ductile_block(block%first + 1, block%count)
    end function

    type(ductile_grid) function ductile_grid_of(name, rank) result(share)
        character(*), intent(in) :: name
        integer, intent(in), optional :: rank
        type(c_grid) :: grid
        call check(c_grid_of(c_text(name), or_this_rank(rank), grid))
        share = ductile_grid(grid%first + 1, grid%count, grid%ranks, grid%coords)
    end function

    type(ductile_matrix) function ductile_matrix_of(name, rank) result(share)
        character(*), intent(in) :: name
        integer, intent(in), optional :: rank
        type(c_matrix) :: matrix
        call check(c_matrix_of(c_text(name), or_this_rank(rank), matrix))
        share = ductile_matrix(matrix%count, matrix%ranks, matrix%coords)
    end function

    integer function ductile_rank_of(name, item)
        character(*), intent(in) :: name
        class(*), intent(in) :: item
        ductile_rank_of = checked(c_rank_of(c_text(name), wide(item) - 1))
    end function

    integer(c_int) function or_this_rank(rank)
        integer, intent(in), optional :: rank
        or_this_rank = this_rank
        if (present(rank)) or_this_rank = rank
    end function

    function callbacks_of(name) result(own)
        character(*), intent(in) :: name
        type(callbacks), pointer :: own
        own => all_callbacks
        do while (associated(own))
            if (own%name == name) return
            own => own%next
        end do
        allocate (own)
        own%name = name
        own%next => all_callbacks
        all_callbacks => own
    end function

    real(c_double) function ask_weight(context, item) bind(C, name="")
        type(c_ptr), value :: context
        integer(c_int64_t), value :: item
        type(callbacks), pointer :: own
        call c_f_pointer(context, own)
        ask_weight = own%weight(item + 1)
    end function

    integer(c_int64_t) function ask_first(context, rank, size) bind(C, name="")
        type(c_ptr), value :: context
        integer(c_int), value :: rank, size
        type(callbacks), pointer :: own
        call c_f_pointer(context, own)
        ask_first = own%first(rank, size) - 1
    end function

    integer(c_int) function pack_all(context, packer, new_rank, new_size) bind(C, name="")
        type(c_ptr), value :: context, packer
        integer(c_int), value :: new_rank, new_size
        type(callbacks), pointer :: own
        call c_f_pointer(context, own)
        call own%pack(ductile_packer(new_rank, new_size, packer))
        pack_all = 0
    end function

    integer(c_int) function unpack_one(context, data, bytes) bind(C, name="")
        type(c_ptr), value :: context
        integer(c_size_t), value :: bytes
        integer(c_int8_t), intent(in) :: data(bytes)
        type(callbacks), pointer :: own
        call c_f_pointer(context, own)
        call settle_variables(has_crossed=.false.)  ! As in C, it finds all other data in place.
        call own%unpack(data)
        unpack_one = 0
    end function

end module
