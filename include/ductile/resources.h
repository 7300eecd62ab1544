/* What the job has really been granted: its resource map. Programs include <ductile/ductile.h>; one without MPI may
   include this header alone. */
#ifndef DUCTILE_RESOURCES_H
#define DUCTILE_RESOURCES_H

#include <ductile/common.h>

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(modernize-use-using, modernize-avoid-c-arrays): this is C */
typedef struct {
    char name[256]; /* always terminated */
    int cpus;       /* the job's slots there */
} ductile_host;
/* NOLINTEND(modernize-use-using, modernize-avoid-c-arrays) */

/* Gives the number of the job's hosts, 0 without `ductile run`, and stores up to `capacity` of them in the order of
   their lowest ranks. One call sees one whole map; the next may see that of a later resize, with more hosts.
   Local. Any thread may call it at any time, also without ductile_init. */
DUCTILE_API int ductile_resource_map(ductile_host* hosts, int capacity);

#ifdef __cplusplus
}
#endif

#endif
