/* Save and load: a restart file in memory, for programs that own their arrays and choose their own decomposition.
   Programs include <ductile/ductile.h>.

   The program's `save` puts its cells under their global indices. In the next epoch, the program decomposes as it
   likes, says which cells it wants, and loads them. Names belong to the caller's group, and differ from tracked ones.

   What was put can be loaded, any number of times, until the epoch's first ductile_should_resize or ductile_sync,
   which frees it. A name that nobody has asked for by then ends the job, and cells that were left over give a warning.
   ductile_untrack(name), on all ranks, frees a name at once and says that the rest of it is not needed. */
#ifndef DUCTILE_SAVING_H
#define DUCTILE_SAVING_H

#include <ductile/common.h>
#include <stddef.h> /* NOLINT(modernize-deprecated-headers): this is C */
#include <stdint.h> /* NOLINT(modernize-deprecated-headers): this is C */

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(modernize-use-using, modernize-avoid-c-arrays): this is C */

/* Local, at any time; it replaces the previous hook, and NULL removes that. `save` runs on every rank, with MPI up,
   inside the ductile_should_resize or ductile_sync at which a resize, a snapshot or a suspension is due. It may
   communicate and bring tracked data up to date, and must leave the program able to go on. It returns 0 for success.
   If it fails, or one of its puts does, the resize or snapshot is dropped with that cause and the job goes on. */
DUCTILE_API int ductile_on_save(int (*save)(void* context), void* context);

typedef struct {
    int dims;                                 /* 1 to 8 */
    int64_t first[8], count[8];               /* these cells, in global indices, which may be negative */
    int64_t stored_first[8], stored_count[8]; /* the whole array in memory, ghosts included; all zero: the same */
    int column_major;                         /* 0: the last index runs fastest, as in C. 1: the first */
} ductile_box;

/* Inside `save`. Any number of pieces for one name, on any of the ranks. Each is copied at once. `data` is the start of
   the whole array. A cell or id may be put several times, as a shared face is, if all copies have the same bytes. */
DUCTILE_API int ductile_put_box(const char* name, const void* data, size_t cell_bytes, const ductile_box* box);
DUCTILE_API int ductile_put_ids(const char* name, const void* data, size_t item_bytes, const int64_t* ids,
                                int64_t count);

/* Local, in an epoch that is not fresh; any number of them, and several ranks may ask for the same cell. `data` must
   stay where it is until ductile_load has filled it. `box` and `ids` are copied. */
DUCTILE_API int ductile_get_box(const char* name, void* data, size_t cell_bytes, const ductile_box* box);
DUCTILE_API int ductile_get_ids(const char* name, void* data, size_t item_bytes, const int64_t* ids, int64_t count);

/* A put inside `save` and a get outside, so that one function can list the arrays for both. In a fresh epoch, the get
   does nothing. */
DUCTILE_API int ductile_carry_box(const char* name, void* data, size_t cell_bytes, const ductile_box* box);
DUCTILE_API int ductile_carry_ids(const char* name, void* data, size_t item_bytes, const int64_t* ids, int64_t count);
/* 1 inside `save`. */
DUCTILE_API int ductile_is_saving(void);

/* Local. The least box around all that was put, in the order in which it was put. For ids it has one dimension. */
DUCTILE_API int ductile_saved_box(const char* name, ductile_box* bounds);

/* Collective in the group. Fills all that was asked for since the last call. A cell or id that was never put is an
   error on all ranks, which names it; the gets are then forgotten, and their arrays may be partly filled. */
DUCTILE_API int ductile_load(void);
/* ductile_on_save(carry_all, context). Unless the epoch is fresh, it then calls `carry_all`, which must return 0, and
   ductile_load. Collective in the group. */
DUCTILE_API int ductile_save_and_load(int (*carry_all)(void* context), void* context);

/* NOLINTEND(modernize-use-using, modernize-avoid-c-arrays) */

#ifdef __cplusplus
}
#endif

#endif
