/* Tracking of memory that is not from malloc, for language bindings. Each call is the one of <ductile/data.h> without
   "_in", for an object that manages its own memory, such as a std::vector. */
#ifndef DUCTILE_CONTAINERS_H
#define DUCTILE_CONTAINERS_H

#include <ductile/data.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Where memory runs out, a callback leaves its object as it was and `detach` returns NULL; in C++ it may throw. */
typedef struct { /* NOLINT(modernize-use-using): this is C */
    void* object;
    /* The contents, their size, and the size up to which they can grow without moving. */
    void* (*view)(void* object, size_t* bytes, size_t* capacity);
    /* Raises the capacity. */
    void (*reserve)(void* object, size_t bytes);
    /* Keeps the front. New bytes may have any value. */
    void (*resize)(void* object, size_t bytes);
    /* Moves the contents, at their address, into a new object for `destroy`, and leaves `object` empty. */
    void* (*detach)(void* object);
    void (*destroy)(void* detached);
    /* 1 for ordinary heap memory, whose pages Ductile may give back to the system where they lie past the size. */
    int is_heap;
    /* NULL unless its memory is from ductile_alloc. Makes such memory its contents, without touching it. */
    void (*adopt)(void* object, void* data, size_t bytes);
} ductile_container;

DUCTILE_API int ductile_track_block_in(const char* name, const ductile_container* data, int64_t total,
                                       size_t item_bytes);
DUCTILE_API int ductile_track_block_on_in(const char* name, const ductile_container* data, const char* partition,
                                          size_t item_bytes);
DUCTILE_API int ductile_track_ragged_in(const char* name, const ductile_container* data,
                                        const ductile_container* offsets, const char* partition, size_t value_bytes);
DUCTILE_API int ductile_track_grid_in(const char* name, const ductile_container* data, const ductile_grid_shape* shape,
                                      size_t cell_bytes);
DUCTILE_API int ductile_track_matrix_in(const char* name, const ductile_container* data,
                                        const ductile_matrix_shape* shape, size_t item_bytes);
DUCTILE_API int ductile_track_replicated_list_in(const char* name, const ductile_container* data, size_t item_bytes);
DUCTILE_API int ductile_track_items_in(const char* name, const ductile_container* data, size_t item_bytes,
                                       ductile_owner owner, void* context);

#ifdef __cplusplus
}
#endif

#endif
