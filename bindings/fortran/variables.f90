! The program's allocatable arrays, as containers that libductile can resize.
!
! Fortran cannot point to an allocatable variable, only to its contents. But a compiler passes such a variable as the
! address of its descriptor. So each type and rank has a few verbs that take the variable (typed_arrays.f90.in), and
! this module calls them as if they took that address by value.
!
! libductile asks for a number of bytes, and says only afterwards what shape they have. Until then a grid or a matrix
! is one long column, which `settle` copies into its shape. All other arrays have their shape at once.
module ductile_variables
    use, intrinsic :: iso_c_binding
    use ductile_c_api
    implicit none
    private

    public :: variable, verbs, address_of, c_grid_of, c_matrix_of
    public :: container_for, check_bounds, settle_variables, forget_variables, forget_all_variables

    integer, parameter, public :: as_list = 1, as_grid = 2, as_matrix = 3

    type :: verbs
        type(c_funptr) :: view, reallocate, detach, destroy
    end type

    type :: variable
        type(c_ptr) :: address
        type(verbs) :: verbs
        integer :: rank
        integer(c_size_t) :: element_bytes
        character(:), allocatable :: name
        integer :: layout = as_list
        integer, allocatable :: item_shape(:)  ! The first extents. The others count items.
        integer :: ghost(3) = 0
        type(c_funptr) :: owner = c_null_funptr
        logical :: is_changed = .true.  ! Since it was last settled.
        logical :: is_as_filled = .true.  ! Its shape is the program's own, and has not been compared with its share.
        type(variable), pointer :: next => null()
    contains
        procedure :: item_bytes
    end type

    ! libductile knows a container by its address, so a variable keeps its record when it is tracked again.
    type(variable), pointer :: tracked => null()

    abstract interface
        ! An array that is not allocated has no elements, and lower bounds of 0, which no empty array has.
        type(c_ptr) function view_verb(array, lower, extent)
            import
            type(c_ptr), value :: array
            integer(c_int64_t), intent(out) :: lower(*), extent(*)
        end function
        ! Keeps the front. Where memory runs out it changes nothing.
        subroutine reallocate_verb(array, lower, extent)
            import
            type(c_ptr), value :: array
            integer(c_int64_t), intent(in) :: lower(*), extent(*)
        end subroutine
        type(c_ptr) function detach_verb(array)
            import
            type(c_ptr), value :: array
        end function
    end interface

    interface
        integer(c_int) function c_set_error_mode(mode) bind(C, name="ductile_set_error_mode")
            import
            integer(c_int), value :: mode
        end function
        integer(c_int) function c_grid_of(name, rank, grid) bind(C, name="ductile_grid_of")
            import
            character(kind=c_char), intent(in) :: name(*)
            integer(c_int), value :: rank
            type(c_grid), intent(out) :: grid
        end function
        integer(c_int) function c_matrix_of(name, rank, matrix) bind(C, name="ductile_matrix_of")
            import
            character(kind=c_char), intent(in) :: name(*)
            integer(c_int), value :: rank
            type(c_matrix), intent(out) :: matrix
        end function
    end interface

contains

    ! Called as if it took an allocatable array, it gives the address of that variable.
    type(c_ptr) function address_of(array)
        type(c_ptr), value :: array
        address_of = array
    end function

    integer(c_size_t) function item_bytes(self)
        class(variable), intent(in) :: self
        item_bytes = self%element_bytes*product(int(self%item_shape, c_size_t))
    end function

    type(c_container) function container_for(described) result(container)
        type(variable), intent(in) :: described
        type(variable), pointer :: record, next
        call check_bounds_of(described)
        record => tracked
        do while (associated(record))
            if (c_associated(record%address, described%address)) exit
            record => record%next
        end do
        if (.not. associated(record)) then
            allocate (record)
            record%next => tracked
            tracked => record
        end if
        next => record%next
        record = described
        record%next => next
        container%object = c_loc(record)
        container%view = c_funloc(view)
        container%reserve = c_funloc(resize)  ! An array has no spare capacity, so raising it is resizing.
        container%resize = c_funloc(resize)
        container%detach = c_funloc(detach)
        container%destroy = described%verbs%destroy
    end function

    ! Those of `name`, but for the ones in `kept`.
    subroutine forget_variables(name, kept)
        character(*), intent(in) :: name
        type(c_container), intent(in) :: kept(:)
        type(variable), pointer :: record, rest
        type(c_ptr) :: object
        logical :: is_kept
        integer :: i
        rest => tracked
        tracked => null()
        do while (associated(rest))
            record => rest
            rest => rest%next
            object = c_loc(record)
            is_kept = any([(c_associated(kept(i)%object, object), i=1, size(kept))])
            if (record%name == name .and. .not. is_kept) then
                deallocate (record)
            else
                record%next => tracked
                tracked => record
            end if
        end do
    end subroutine

    subroutine forget_all_variables()
        type(variable), pointer :: record
        do while (associated(tracked))
            record => tracked
            tracked => record%next
            deallocate (record)
        end do
    end subroutine

    ! Before any call that may allocate them anew.
    subroutine check_bounds()
        type(variable), pointer :: record
        record => tracked
        do while (associated(record))
            call check_bounds_of(record)
            record => record%next
        end do
    end subroutine

    ! Lower bounds of the program's own would be lost, and its indices would then name other elements in silence.
    subroutine check_bounds_of(self)
        type(variable), intent(in) :: self
        integer(c_int64_t), dimension(self%rank) :: lower, extent, kept
        procedure(view_verb), pointer :: view_array
        character(120) :: complaint
        integer :: dim
        call c_f_procpointer(self%verbs%view, view_array)
        if (.not. c_associated(view_array(self%address, lower, extent))) return
        kept = 1
        kept(size(self%item_shape) + 1:) = 1 - self%ghost(:self%rank - size(self%item_shape))
        dim = findloc(lower /= kept .and. lower /= 1, .true., 1)
        if (dim == 0) return
        write (complaint, "(3(a, i0))") "dimension ", dim, " begins at ", lower(dim), &
            ", but Ductile allocates it from ", kept(dim)
        call ductile_abort('cannot track "'//self%name//'": '//trim(complaint)// &
            "; for other bounds, point to the array in each epoch, as in v(0:) => u")
    end subroutine

    ! After any call in which libductile may have changed some. In a crossing a shape may change though no size does.
    subroutine settle_variables(has_crossed)
        logical, intent(in) :: has_crossed
        type(variable), pointer :: record
        record => tracked
        do while (associated(record))
            if (record%is_changed .or. has_crossed) call settle(record)
            record%is_changed = .false.
            record => record%next
        end do
    end subroutine

    subroutine settle(self)
        type(variable), intent(inout) :: self
        integer(c_int64_t), dimension(self%rank) :: lower, extent, wanted_lower, wanted_extent
        integer(c_int64_t), allocatable :: counts(:)
        procedure(view_verb), pointer :: view_array
        procedure(reallocate_verb), pointer :: reallocate
        type(c_ptr) :: data
        integer :: dims
        call c_f_procpointer(self%verbs%view, view_array)
        call c_f_procpointer(self%verbs%reallocate, reallocate)
        data = view_array(self%address, lower, extent)
        dims = self%rank - size(self%item_shape)
        call find_share(self, product(extent)*self%element_bytes/self%item_bytes(), counts)
        wanted_extent = [int(self%item_shape, c_int64_t), counts]
        wanted_lower = 1
        if (all(counts > 0)) wanted_lower(self%rank - dims + 1:) = 1 - self%ghost(:dims)
        ! A size that the program has got wrong is for libductile to report.
        if (product(wanted_extent) /= product(extent)) return
        if (self%is_as_filled .and. all(extent > 0)) then
            if (any(extent /= wanted_extent)) then
                call ductile_abort('cannot track "'//self%name//'": it is filled with the shape '//in_words(extent)// &
                    ", but this rank's share is "//in_words(wanted_extent))
            end if
            self%is_as_filled = .false.
        end if
        if (all(extent == wanted_extent .and. lower == wanted_lower)) return
        call reallocate(self%address, wanted_lower, wanted_extent)
        data = view_array(self%address, lower, extent)
        if (all(extent == wanted_extent .and. lower == wanted_lower)) return
        call ductile_abort('no memory to give "'//self%name//'" its shape')
    end subroutine

    function in_words(extent) result(text)
        integer(c_int64_t), intent(in) :: extent(:)
        character(:), allocatable :: text
        character(120) :: line
        write (line, '(*(i0, :, " x "))') extent
        text = trim(line)
    end function

    ! The extents in items, with the frame. A rank has no share before its first epoch and after its last.
    subroutine find_share(self, items, counts)
        type(variable), intent(in) :: self
        integer(c_int64_t), intent(in) :: items
        integer(c_int64_t), allocatable, intent(out) :: counts(:)
        type(c_grid) :: grid
        type(c_matrix) :: matrix
        integer(c_int) :: error_mode
        allocate (counts(self%rank - size(self%item_shape)), source=0_c_int64_t)
        if (self%layout == as_list) then
            counts = items
            return
        end if
        error_mode = c_set_error_mode(errors_return)
        if (self%layout == as_matrix) then
            if (c_matrix_of(c_text(self%name), this_rank, matrix) == 0) counts = matrix%count
        else if (items > 0) then
            if (c_grid_of(c_text(self%name), this_rank, grid) == 0) &
                counts = grid%count(:size(counts)) + 2*self%ghost(:size(counts))
        end if
        error_mode = c_set_error_mode(error_mode)
    end subroutine

    type(c_ptr) function view(object, bytes, capacity) bind(C, name="")
        type(c_ptr), value :: object
        integer(c_size_t), intent(out) :: bytes, capacity
        type(variable), pointer :: self
        procedure(view_verb), pointer :: view_array
        integer(c_int64_t) :: lower(15), extent(15)
        call c_f_pointer(object, self)
        call c_f_procpointer(self%verbs%view, view_array)
        view = view_array(self%address, lower, extent)
        bytes = product(extent(:self%rank))*self%element_bytes
        capacity = bytes
    end function

    subroutine resize(object, bytes) bind(C, name="")
        type(c_ptr), value :: object
        integer(c_size_t), value :: bytes
        type(variable), pointer :: self
        procedure(reallocate_verb), pointer :: reallocate
        integer(c_int64_t) :: lower(15), extent(15)
        integer(c_size_t) :: present_bytes, capacity
        type(c_ptr) :: data
        data = view(object, present_bytes, capacity)
        if (present_bytes == bytes) return
        call c_f_pointer(object, self)
        self%is_changed = .true.
        self%is_as_filled = .false.
        call c_f_procpointer(self%verbs%reallocate, reallocate)
        lower = 1
        extent = 1
        extent(:size(self%item_shape)) = self%item_shape
        extent(size(self%item_shape) + 1) = bytes/self%item_bytes()
        call reallocate(self%address, lower, extent)
    end subroutine

    type(c_ptr) function detach(object) bind(C, name="")
        type(c_ptr), value :: object
        type(variable), pointer :: self
        procedure(detach_verb), pointer :: detach_array
        call c_f_pointer(object, self)
        self%is_changed = .true.
        self%is_as_filled = .false.
        call c_f_procpointer(self%verbs%detach, detach_array)
        detach = detach_array(self%address)
    end function

end module
