/* The data that Ductile carries from one epoch to the next. Programs include <ductile/ductile.h>.

   Tracking is local, by name within the caller's group, before the first epoch or inside any epoch. Data that has
   arrived is held until its name is tracked, and tracking a name again keeps its contents. Ranks that disagree are
   reported before they can move or save data. A tracked object must live until it is untracked or the job ends.
   After a restore at another size, tracking a chosen partition, items with an owner or packed data for the first time
   inside the epoch is collective in the group.

   Where the group has no data for a name yet, an array that is filled with this rank's share is kept, one of another
   size is an error, and an empty one is zeroed. A struct is filled if its `data` is from ductile_alloc, or from malloc
   with the size that its `count` says; otherwise its fields are ignored, and need not be initialised.

   Ranks are those of the caller's group. Every `data` is from malloc, or NULL when there is nothing to hold: the
   program may swap it for another malloc'd buffer of that size, and frees it at the end. It may change at every
   crossing, and is NULL once the rank has left. Callbacks must not call MPI, nor change what is tracked. */
#ifndef DUCTILE_DATA_H
#define DUCTILE_DATA_H

#include <ductile/common.h>
#include <stddef.h> /* NOLINT(modernize-deprecated-headers): this is C */
#include <stdint.h> /* NOLINT(modernize-deprecated-headers): this is C */

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(modernize-use-using, modernize-avoid-c-arrays): this is C */

/* The program keeps the object and its memory. Data that is only held is dropped. */
DUCTILE_API int ductile_untrack(const char* name);

/* After every crossing, every rank holds the value of its group's previous rank 0. */
DUCTILE_API int ductile_track_replicated(const char* name, void* data, size_t bytes);

typedef struct {
    void* data;
    int64_t first, count;
} ductile_block;
/* Items [first, first + count) of `total`, split evenly. */
DUCTILE_API int ductile_track_block(const char* name, ductile_block* block, int64_t total, size_t item_bytes);

/* How a partition places its boundaries. At most one callback is set; with none it splits evenly. */
typedef struct {
    /* The cost of an item that this rank holds, 0 or more. A fresh partition is even, as it has nothing to weigh. */
    double (*weight)(void* context, int64_t item);
    /* The first item of `rank`, for 0 < rank < size; it never falls as `rank` rises. Rank 0's answers count at a
       crossing; a fresh partition asks on every rank, and they must agree. */
    int64_t (*first)(void* context, int rank, int size);
    void* context;
} ductile_split;
/* Boundaries between the ranks' shares of `total` items, which any number of arrays follow. `split` may be NULL. */
DUCTILE_API int ductile_track_partition(const char* name, int64_t total, const ductile_split* split);
/* A block whose boundaries are those of `partition`. */
DUCTILE_API int ductile_track_block_on(const char* name, ductile_block* block, const char* partition,
                                       size_t item_bytes);

/* Row first + i has the values [offsets[i], offsets[i + 1]) of `data`, and offsets[0] is 0. The program may replace
   both buffers to change the rows' lengths. */
typedef struct {
    void* data;
    int64_t* offsets; /* count + 1 of them, from malloc */
    int64_t first, count;
} ductile_ragged;
/* Rows of varying length, placed by `partition`; all empty unless they are filled. */
DUCTILE_API int ductile_track_ragged(const char* name, ductile_ragged* rows, const char* partition, size_t value_bytes);

typedef struct {
    int dims; /* 1 to 3 */
    int64_t extent[3];
    int ghost[3];     /* cells on either side */
    int max_ranks[3]; /* along each dimension: 1 keeps it whole, 0 is any. At least one must be 0 */
    int column_major; /* 0: the last index runs fastest, as in C. 1: the first */
} ductile_grid_shape;
/* The cells [first, first + count) in each dimension, inside a frame of ghost cells. A rank without cells has no
   frame either. Ranks lie on the process grid as MPI_Cart_create puts them without reordering. */
typedef struct {
    void* data;
    int64_t first[3], count[3];
    int ranks[3], coords[3];
} ductile_grid;
/* After a crossing, ghost cells inside the domain equal the cells that they mirror, and those outside it
   have kept their values. */
DUCTILE_API int ductile_track_grid(const char* name, ductile_grid* grid, const ductile_grid_shape* shape,
                                   size_t cell_bytes);

typedef struct {
    int64_t extent[2]; /* rows and columns: ScaLAPACK's M and N */
    int64_t block[2];  /* MB and NB */
    int max_ranks[2];  /* as for a grid */
} ductile_matrix_shape;
/* Column-major, with `count[0]` as its leading dimension. Ranks lie on the process grid in BLACS's "Row" order, and
   the first block is on rank 0. */
typedef struct {
    void* data;
    int64_t count[2];
    int ranks[2], coords[2];
} ductile_matrix;
/* A block-cyclic matrix. */
DUCTILE_API int ductile_track_matrix(const char* name, ductile_matrix* matrix, const ductile_matrix_shape* shape,
                                     size_t item_bytes);

/* The program changes both fields as it likes. They must be valid when tracked, and are kept when fresh. */
typedef struct {
    void* data;
    int64_t count;
} ductile_list;
/* Replicated, and of whatever length rank 0's has at the crossing. */
DUCTILE_API int ductile_track_replicated_list(const char* name, ductile_list* list, size_t item_bytes);
/* The rank, of `size`, that is to have `item`. */
typedef int (*ductile_owner)(void* context, const void* item, int size);
/* Items in no order. Without `owner`, as few move as will even out the counts. */
DUCTILE_API int ductile_track_items(const char* name, ductile_list* items, size_t item_bytes, ductile_owner owner,
                                    void* context);

/* Anything else. `pack` runs once on each old rank, and passes to ductile_pack what is to go elsewhere; `new_rank` is
   -1 where this process keeps nothing: in a leaver, and in every rank at a handover. `unpack` gets each parcel, ordered
   by old rank and then as packed, at the end of the crossing or else when the name is tracked. Both return 0, or
   anything else to fail. A snapshot packs with `new_rank` -1 too, and gives each rank its own parcels back at once. */
typedef struct ductile_packer ductile_packer;
typedef struct {
    int (*pack)(void* context, ductile_packer* packer, int new_rank, int new_size);
    int (*unpack)(void* context, const void* data, size_t bytes);
    void* context;
} ductile_packing;
DUCTILE_API int ductile_track_packed(const char* name, const ductile_packing* packing);
/* For `pack` only. Copies one parcel for the new rank `to`. */
DUCTILE_API int ductile_pack(ductile_packer* packer, int to, const void* data, size_t bytes);

/* Zeroed memory that passes to the successor without a copy in handover mode. NULL for 0 bytes or on failure. Each
   allocation takes a descriptor, so it is meant for a few large arrays. The program may swap any `data` for such
   memory; later buffers of that name, on newcomers too, then come from here as well. Any thread, at any time. */
DUCTILE_API void* ductile_alloc(size_t bytes);
/* Frees memory from ductile_alloc or from malloc. */
DUCTILE_API void ductile_free(void* data);
/* Local, inside an epoch, once the contents are final. Moves the buffers of `name` into memory from ductile_alloc now,
   so that no handover has to copy them. Their pointers change, and the program frees them with ductile_free.
   Snapshots save such data again only where it has changed. All ranks of the group declare it. */
DUCTILE_API int ductile_declare_constant(const char* name);

/* Collective in the group, inside an epoch. Places partitions, items and packed data anew, as a crossing to the same
   size would. Replicated values, even blocks, grids and matrices are left alone. */
DUCTILE_API int ductile_rebalance(void);

/* Local, inside an epoch: what `rank` holds of a tracked name. `data` is set to NULL. */
enum { DUCTILE_THIS_RANK = -1 };
/* For blocks, partitions and ragged rows. */
DUCTILE_API int ductile_block_of(const char* name, int rank, ductile_block* block);
DUCTILE_API int ductile_grid_of(const char* name, int rank, ductile_grid* grid);
DUCTILE_API int ductile_matrix_of(const char* name, int rank, ductile_matrix* matrix);
/* The rank that holds `item` of a block, a partition or ragged rows. */
DUCTILE_API int ductile_rank_of(const char* name, int64_t item);

/* NOLINTEND(modernize-use-using, modernize-avoid-c-arrays) */

#ifdef __cplusplus
}
#endif

#endif
