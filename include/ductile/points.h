/* Save and load for particles: a rank does not know their ids, but does know its part of space. Programs include
   <ductile/ductile.h>; <ductile/saving.h> has the rest of the contract. */
#ifndef DUCTILE_POINTS_H
#define DUCTILE_POINTS_H

#include <ductile/common.h>
#include <ductile/data.h>
#include <stddef.h> /* NOLINT(modernize-deprecated-headers): this is C */

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {         /* NOLINT(modernize-use-using): this is C */
    int dims;            /* 1 to 3 */
    const double* lower; /* the points with lower[d] <= x[d] < upper[d]; the bounds may be infinite */
    const double* upper;
    size_t offset; /* in bytes, of the `dims` doubles in an item that are its position */
} ductile_region;

/* Collective in the group, for a name that was put with ids. Gives the int64_t ids of the items in this rank's region,
   in rising order, for ductile_get_ids on any name. Regions may overlap. An item that lies in none is an error on all
   ranks, which names it. The list is from malloc, and the program frees it. In a fresh epoch it is empty. */
DUCTILE_API int ductile_ids_within(const char* name, ductile_list* ids, const ductile_region* region);
/* The same, followed by a get and ductile_load: it gives the items themselves. */
DUCTILE_API int ductile_load_within(const char* name, ductile_list* items, size_t item_bytes,
                                    const ductile_region* region);

#ifdef __cplusplus
}
#endif

#endif
