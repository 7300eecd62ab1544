/* The calls of passing.f90.in. Only C can read the type and the strides of a Fortran array of any type and rank. */
#include <ISO_Fortran_binding.h>
#include <ductile/arrays.h>
#include <ductile/bindings.h>
#include <ductile/ductile.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Inside the hook an error fails the save. Elsewhere it ends the job, as every error in Fortran does. */
static void fail(const char* cause) {
    if (ductile_is_saving() <= 0) ductile_abort(cause);
    ductile_fail_save(cause);
}

static void refuse(const char* name, const char* why) {
    char cause[512];
    (void)snprintf(cause, sizeof cause, "cannot save or load \"%s\": %s", name, why);
    fail(cause);
}

static void* allocate(size_t count, size_t bytes) {
    void* memory = calloc(count + 1, bytes);
    if (memory == NULL) ductile_abort("out of memory");
    return memory;
}

/* Trailing blanks are no part of a name. */
static char* new_text(const CFI_cdesc_t* text) {
    const char* characters = text->base_addr;
    size_t length = text->elem_len;
    while (length > 0 && characters[length - 1] == ' ') --length;
    return memcpy(allocate(length, 1), characters, length);
}

static CFI_index_t extent_of(const CFI_cdesc_t* list) {
    if (list->rank == 0) return 1;
    return list->dim[0].extent < 0 ? 0 : list->dim[0].extent;
}

/* Of a list without gaps. */
static void* element_of(const CFI_cdesc_t* list, CFI_index_t index) {
    return (char*)list->base_addr + (size_t)index * list->elem_len;
}

static int are_integers(const CFI_cdesc_t* list) {
    if (list == NULL) return 1;
    const int is_there = list->base_addr != NULL || extent_of(list) == 0;
    return list->rank <= 1 && is_there && (list->type == CFI_type_int32_t || list->type == CFI_type_int64_t);
}

static ductile_numbers new_numbers(const CFI_cdesc_t* list, int64_t shift) {
    if (list == NULL) return (ductile_numbers){NULL, 0};
    const CFI_index_t count = extent_of(list);
    int64_t* values = allocate((size_t)count, sizeof *values);
    for (CFI_index_t i = 0; i < count; ++i) {
        const void* element = element_of(list, i);
        values[i] = shift + (list->type == CFI_type_int32_t ? *(const int32_t*)element : *(const int64_t*)element);
    }
    return (ductile_numbers){values, count};
}

static const char* type_name(CFI_type_t type) {
    static const struct {
        CFI_type_t type;
        const char* name;
    } names[] = {{CFI_type_int8_t, "int8"},
                 {CFI_type_int16_t, "int16"},
                 {CFI_type_int32_t, "int32"},
                 {CFI_type_int64_t, "int64"},
                 {CFI_type_float, "float32"},
                 {CFI_type_double, "float64"},
                 {CFI_type_float_Complex, "complex64"},
                 {CFI_type_double_Complex, "complex128"},
                 {CFI_type_Bool, "bool"},
                 {CFI_type_char, "char"},
                 {CFI_type_struct, "struct"}};
    for (size_t i = 0; i < sizeof names / sizeof *names; ++i) {
        if (names[i].type == type) return names[i].name;
    }
    return "logical or other";
}

typedef struct {
    ductile_array array;
    int64_t extent[CFI_MAX_RANK], stride[CFI_MAX_RANK], lower[CFI_MAX_RANK];
} Description;

/* gfortran 12 leaves the strides of an allocatable array undefined if a = pack(...) or the like has allocated it. Such
   an array is contiguous. Mostly they are then zero, or made of an address. */
static int has_no_strides(const CFI_cdesc_t* array) {
    const CFI_index_t far = (CFI_index_t)1 << 40;
    const CFI_index_t stride = array->dim[0].sm;
    const CFI_index_t bytes = (CFI_index_t)array->elem_len;
    return (stride > -bytes && stride < bytes) || stride > far || stride < -far;
}

/* To pass atoms%x of an allocatable array, gfortran 12 moves the start of `atoms` itself to that component, for good.
   Nothing tells this from other gaps, and the program cannot go on after it, not even from inside the hook. */
static void forbid_gaps(const char* name, const CFI_cdesc_t* array) {
    if (array == NULL || array->base_addr == NULL || array->rank == 0) return;
    if (array->dim[0].sm == (CFI_index_t)array->elem_len || has_no_strides(array)) return;
    char cause[640];
    (void)snprintf(cause, sizeof cause,
                   "cannot save or load \"%s\": an array's first dimension has gaps or runs backwards, as in atoms%%x "
                   "or q(v, :); pass the whole array, or a copy. If it is whole, allocate it with `allocate`, and not "
                   "by an assignment",
                   name);
    ductile_abort(cause);
}

/* 0 if there is no array to describe. */
static int describe(const char* name, const CFI_cdesc_t* array, Description* self) {
    if (array->base_addr == NULL) {
        refuse(name, "the array is not allocated");
        return 0;
    }
    forbid_gaps(name, array);
    if (array->rank > 0 && array->attribute != CFI_attribute_pointer && array->dim[array->rank - 1].extent == -1) {
        refuse(name, "an assumed-size array has no last extent; pass a section of it");
        return 0;
    }
    self->extent[0] = self->stride[0] = self->lower[0] = 1; /* A scalar is cell 1. */
    int64_t dense_stride = (int64_t)array->elem_len;
    for (int dim = 0; dim < array->rank; ++dim) {
        self->extent[dim] = array->dim[dim].extent < 0 ? 0 : array->dim[dim].extent;
        self->stride[dim] = has_no_strides(array) ? dense_stride : array->dim[dim].sm;
        dense_stride *= self->extent[dim];
        self->lower[dim] = array->dim[dim].lower_bound;
    }
    const int dims = array->rank == 0 ? 1 : array->rank;
    self->array = (ductile_array){
        array->base_addr, array->elem_len, type_name(array->type), dims, self->extent, self->stride, self->lower, 1};
    return 1;
}

static void pass_array(ductile_verb verb, const CFI_cdesc_t* padded_name, const CFI_cdesc_t* array,
                       const CFI_cdesc_t* first, const CFI_cdesc_t* ghost, const CFI_cdesc_t* split) {
    char* name = new_text(padded_name);
    Description description;
    forbid_gaps(name, first);
    forbid_gaps(name, ghost);
    forbid_gaps(name, split);
    if (!are_integers(first) || !are_integers(ghost) || !are_integers(split)) {
        refuse(name, "first, ghost and split must be lists of integers of 32 or 64 bits");
    } else if (describe(name, array, &description)) {
        const ductile_placement placement = {new_numbers(first, 0), new_numbers(ghost, 0), new_numbers(split, -1)};
        if (ductile_pass_array(verb, name, &description.array, &placement) < 0) fail(ductile_last_error());
        free((void*)placement.first.values);
        free((void*)placement.ghost.values);
        free((void*)placement.split.values);
    }
    free(name);
}

static void pass_items(ductile_verb verb, const CFI_cdesc_t* padded_name, const CFI_cdesc_t* array,
                       const CFI_cdesc_t* ids) {
    char* name = new_text(padded_name);
    Description description;
    forbid_gaps(name, ids);
    if (!are_integers(ids)) {
        refuse(name, "ids must be a list of integers of 32 or 64 bits");
    } else if (describe(name, array, &description)) {
        const ductile_numbers numbers = new_numbers(ids, 0);
        if (ductile_pass_items(verb, name, &description.array, &numbers) < 0) fail(ductile_last_error());
        free((void*)numbers.values);
    }
    free(name);
}

#define DEFINE_CALLS(verb, VERB)                                                                                   \
    void ductile_fortran_##verb##_at(const CFI_cdesc_t* name, const CFI_cdesc_t* array, const CFI_cdesc_t* first,  \
                                     const CFI_cdesc_t* ghost, const CFI_cdesc_t* split) {                         \
        pass_array(VERB, name, array, first, ghost, split);                                                        \
    }                                                                                                              \
    void ductile_fortran_##verb(const CFI_cdesc_t* name, const CFI_cdesc_t* array, void (*by_keyword)(void),       \
                                const CFI_cdesc_t* ghost, const CFI_cdesc_t* split) {                              \
        (void)by_keyword;                                                                                          \
        pass_array(VERB, name, array, NULL, ghost, split);                                                         \
    }                                                                                                              \
    void ductile_fortran_##verb##_ids(const CFI_cdesc_t* name, const CFI_cdesc_t* array, const CFI_cdesc_t* ids) { \
        pass_items(VERB, name, array, ids);                                                                        \
    }

DEFINE_CALLS(put, DUCTILE_PUT)
DEFINE_CALLS(get, DUCTILE_GET)
DEFINE_CALLS(carry, DUCTILE_CARRY)

/* 0 if it does not fit. */
static int store(CFI_cdesc_t* list, int index, int64_t value) {
    if (list->type == CFI_type_int64_t) {
        *(int64_t*)element_of(list, index) = value;
        return 1;
    }
    *(int32_t*)element_of(list, index) = (int32_t)value;
    return value == (int32_t)value;
}

void ductile_fortran_saved_box(const CFI_cdesc_t* padded_name, CFI_cdesc_t* first, CFI_cdesc_t* last) {
    char* name = new_text(padded_name);
    forbid_gaps(name, first);
    forbid_gaps(name, last);
    ductile_box box;
    if (ductile_saved_box(name, &box) < 0) {
        fail(ductile_last_error());
    } else {
        int fits =
            are_integers(first) && are_integers(last) && extent_of(first) == box.dims && extent_of(last) == box.dims;
        for (int dim = 0; fits && dim < box.dims; ++dim) {
            fits = store(first, dim, box.first[dim]) && store(last, dim, box.first[dim] + box.count[dim] - 1);
        }
        char why[128];
        (void)snprintf(why, sizeof why, "first and last must each be %d integers that can hold its bounds", box.dims);
        if (!fits) refuse(name, why);
    }
    free(name);
}
