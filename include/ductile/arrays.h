/* Save and load for languages whose arrays describe themselves. The C++, Fortran and Python calls are made of these;
   <ductile/saving.h> has the contracts. */
#ifndef DUCTILE_ARRAYS_H
#define DUCTILE_ARRAYS_H

#include <ductile/common.h>
#include <stddef.h> /* NOLINT(modernize-deprecated-headers): this is C */
#include <stdint.h> /* NOLINT(modernize-deprecated-headers): this is C */

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(modernize-use-using): this is C */

typedef enum { DUCTILE_PUT, DUCTILE_GET, DUCTILE_CARRY } ductile_verb;

/* With `values` NULL, they are not given. */
typedef struct {
    const int64_t* values;
    int64_t count;
} ductile_numbers;

typedef struct {
    void* data; /* the element whose indices are all the lowest */
    size_t element_bytes;
    const char* type;      /* as NumPy names it, such as "float64", or "struct". A get must have that of the puts */
    int dims;              /* any number. A scalar has 0, and counts as an array of one cell */
    const int64_t* extent; /* for each dimension */
    const int64_t* stride; /* in bytes, of either sign */
    const int64_t* lower;  /* the lowest indices; NULL: all are 0 */
    int column_major;      /* the order of the language, whatever the strides are */
} ductile_array;

/* Which cells of an array are meant, and where they lie in the global one. */
typedef struct {
    ductile_numbers first; /* the global indices of the first cell that is no ghost; by default its own indices */
    ductile_numbers ghost; /* the cells to leave out at both ends of each dimension; by default none */
    /* Counts only for more than 8 dimensions: up to 7 of them, from 0, in which pieces may differ; by default the first
       7. The others are folded into one, which comes last, and must be the same in every put and get. */
    ductile_numbers split;
} ductile_placement;

/* Where strides do not fit a box, the cells go through a packed copy. */
DUCTILE_API int ductile_pass_array(ductile_verb verb, const char* name, const ductile_array* array,
                                   const ductile_placement* placement);
/* One id for each index of the slowest dimension: the last if `column_major`, else the first. */
DUCTILE_API int ductile_pass_items(ductile_verb verb, const char* name, const ductile_array* array,
                                   const ductile_numbers* ids);

/* NOLINTEND(modernize-use-using) */

#ifdef __cplusplus
}
#endif

#endif
