! Tracks a variable, whatever its type and rank, in each of the layouts. For typed_arrays.f90.in.
module ductile_layouts
    use, intrinsic :: iso_c_binding
    use ductile_c_api
    use ductile_variables
    implicit none
    private

    public :: track_bytes, track_list, track_block, track_block_on, track_ragged, track_grid, track_matrix, track_items
    public :: refuse

    interface
        integer(c_int) function c_track_replicated(name, data, bytes) bind(C, name="ductile_track_replicated")
            import
            character(kind=c_char), intent(in) :: name(*)
            type(c_ptr), value :: data
            integer(c_size_t), value :: bytes
        end function
        integer(c_int) function c_track_list(name, data, item_bytes) bind(C, name="ductile_track_replicated_list_in")
            import
            character(kind=c_char), intent(in) :: name(*)
            type(c_container), intent(in) :: data
            integer(c_size_t), value :: item_bytes
        end function
        integer(c_int) function c_track_block(name, data, total, item_bytes) bind(C, name="ductile_track_block_in")
            import
            character(kind=c_char), intent(in) :: name(*)
            type(c_container), intent(in) :: data
            integer(c_int64_t), value :: total
            integer(c_size_t), value :: item_bytes
        end function
        integer(c_int) function c_track_block_on(name, data, partition, item_bytes) &
            bind(C, name="ductile_track_block_on_in")
            import
            character(kind=c_char), intent(in) :: name(*), partition(*)
            type(c_container), intent(in) :: data
            integer(c_size_t), value :: item_bytes
        end function
        integer(c_int) function c_track_ragged(name, data, offsets, partition, item_bytes) &
            bind(C, name="ductile_track_ragged_in")
            import
            character(kind=c_char), intent(in) :: name(*), partition(*)
            type(c_container), intent(in) :: data, offsets
            integer(c_size_t), value :: item_bytes
        end function
        integer(c_int) function c_track_grid(name, data, shape, item_bytes) bind(C, name="ductile_track_grid_in")
            import
            character(kind=c_char), intent(in) :: name(*)
            type(c_container), intent(in) :: data
            type(c_grid_shape), intent(in) :: shape
            integer(c_size_t), value :: item_bytes
        end function
        integer(c_int) function c_track_matrix(name, data, shape, item_bytes) bind(C, name="ductile_track_matrix_in")
            import
            character(kind=c_char), intent(in) :: name(*)
            type(c_container), intent(in) :: data
            type(c_matrix_shape), intent(in) :: shape
            integer(c_size_t), value :: item_bytes
        end function
        integer(c_int) function c_track_items(name, data, item_bytes, owner, context) &
            bind(C, name="ductile_track_items_in")
            import
            character(kind=c_char), intent(in) :: name(*)
            type(c_container), intent(in) :: data
            integer(c_size_t), value :: item_bytes
            type(c_funptr), value :: owner
            type(c_ptr), value :: context
        end function
    end interface

contains

    subroutine track_bytes(name, data, bytes)
        character(*), intent(in) :: name
        type(c_ptr), intent(in) :: data
        integer(c_size_t), intent(in) :: bytes
        call check(c_track_replicated(c_text(name), data, bytes))
    end subroutine

    subroutine track_list(name, array, item_shape)
        character(*), intent(in) :: name
        type(variable), intent(in) :: array
        integer, intent(in), optional :: item_shape(:)
        type(variable) :: list
        type(c_container) :: data
        list = with_items(name, array, 1, item_shape)
        data = container_for(list)
        call finish(name, [data], c_track_list(c_text(name), data, list%item_bytes()))
    end subroutine

    subroutine track_block(name, array, total, item_shape)
        character(*), intent(in) :: name
        type(variable), intent(in) :: array
        class(*), intent(in) :: total
        integer, intent(in), optional :: item_shape(:)
        type(variable) :: block
        type(c_container) :: data
        block = with_items(name, array, 1, item_shape)
        data = container_for(block)
        call finish(name, [data], c_track_block(c_text(name), data, wide(total), block%item_bytes()))
    end subroutine

    subroutine track_block_on(name, array, partition, item_shape)
        character(*), intent(in) :: name, partition
        type(variable), intent(in) :: array
        integer, intent(in), optional :: item_shape(:)
        type(variable) :: block
        type(c_container) :: data
        block = with_items(name, array, 1, item_shape)
        data = container_for(block)
        call finish(name, [data], c_track_block_on(c_text(name), data, c_text(partition), block%item_bytes()))
    end subroutine

    subroutine track_ragged(name, array, offsets, partition, item_shape)
        character(*), intent(in) :: name, partition
        type(variable), intent(in) :: array, offsets
        integer, intent(in), optional :: item_shape(:)
        type(variable) :: values
        type(c_container) :: data(2)
        values = with_items(name, array, 1, item_shape)
        data(1) = container_for(values)
        data(2) = container_for(with_items(name, offsets, 1))
        call finish(name, data, c_track_ragged(c_text(name), data(1), data(2), c_text(partition), values%item_bytes()))
    end subroutine

    subroutine track_grid(name, array, extent, ghost, max_ranks, item_shape)
        character(*), intent(in) :: name
        type(variable), intent(in) :: array
        integer, intent(in) :: extent(:)
        integer, intent(in), optional :: ghost(:), max_ranks(:), item_shape(:)
        type(variable) :: grid
        type(c_grid_shape) :: shape
        type(c_container) :: data
        shape%dims = size(extent)
        if (shape%dims < 1 .or. shape%dims > 3) call refuse(name, "a grid has 1 to 3 extents")
        shape%extent(:shape%dims) = extent
        shape%ghost(:shape%dims) = per_dimension(name, "ghost", shape%dims, ghost)
        shape%max_ranks(:shape%dims) = per_dimension(name, "max_ranks", shape%dims, max_ranks)
        grid = with_items(name, array, shape%dims, item_shape)
        grid%layout = as_grid
        grid%ghost = shape%ghost
        data = container_for(grid)
        call finish(name, [data], c_track_grid(c_text(name), data, shape, grid%item_bytes()))
    end subroutine

    subroutine track_matrix(name, array, extent, block, max_ranks)
        character(*), intent(in) :: name
        type(variable), intent(in) :: array
        integer, intent(in) :: extent(:), block(:)
        integer, intent(in), optional :: max_ranks(:)
        type(variable) :: matrix
        type(c_matrix_shape) :: shape
        type(c_container) :: data
        shape%extent = per_dimension(name, "extent", 2, extent)
        shape%block = per_dimension(name, "block", 2, block)
        shape%max_ranks = per_dimension(name, "max_ranks", 2, max_ranks)
        matrix = with_items(name, array, 2)
        matrix%layout = as_matrix
        data = container_for(matrix)
        call finish(name, [data], c_track_matrix(c_text(name), data, shape, matrix%item_bytes()))
    end subroutine

    ! `ask` is a ductile_owner, whose context is the variable's record.
    subroutine track_items(name, array, ask, item_shape)
        character(*), intent(in) :: name
        type(variable), intent(in) :: array
        type(c_funptr), intent(in) :: ask
        integer, intent(in), optional :: item_shape(:)
        type(variable) :: items
        type(c_container) :: data
        items = with_items(name, array, 1, item_shape)
        data = container_for(items)
        call finish(name, [data], c_track_items(c_text(name), data, items%item_bytes(), ask, data%object))
    end subroutine

    ! The last `dims` of the array's dimensions count items.
    type(variable) function with_items(name, array, dims, item_shape) result(described)
        character(*), intent(in) :: name
        type(variable), intent(in) :: array
        integer, intent(in) :: dims
        integer, intent(in), optional :: item_shape(:)
        character(120) :: complaint
        described = array
        described%name = trim(name)
        described%item_shape = [integer ::]
        if (present(item_shape)) described%item_shape = item_shape
        if (any(described%item_shape < 1)) call refuse(name, "the extents in item_shape must be 1 or more")
        if (size(described%item_shape) + dims == array%rank) return
        write (complaint, "(3(a, i0))") "the array has rank ", array%rank, ", but the layout takes ", dims, &
            " and item_shape gives ", size(described%item_shape)
        call refuse(name, complaint)
    end function

    function per_dimension(name, argument, dims, numbers)
        character(*), intent(in) :: name, argument
        integer, intent(in) :: dims
        integer, intent(in), optional :: numbers(:)
        integer :: per_dimension(dims)
        per_dimension = 0
        if (.not. present(numbers)) return
        if (size(numbers) /= dims) call refuse(name, argument//" must have one number for each dimension")
        per_dimension = numbers
    end function

    subroutine refuse(name, cause)
        character(*), intent(in) :: name, cause
        call ductile_abort('cannot track "'//trim(name)//'": '//cause)
    end subroutine

    ! The name may have been with other variables, whose contents these have taken.
    subroutine finish(name, containers, result)
        character(*), intent(in) :: name
        type(c_container), intent(in) :: containers(:)
        integer(c_int), intent(in) :: result
        call check(result)
        call forget_variables(name, containers)
        call settle_variables(has_crossed=.false.)
    end subroutine

end module
