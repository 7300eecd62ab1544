/* What every declaration of the C API needs. Programs include <ductile/ductile.h>. */
#ifndef DUCTILE_COMMON_H
#define DUCTILE_COMMON_H

#define DUCTILE_API __attribute__((visibility("default")))

/* Negative results. A program sees them only after ductile_set_error_mode(DUCTILE_ERRORS_RETURN). */
enum {
    DUCTILE_ERR_FAILED = -1, /* the system, MPI or the job failed */
    DUCTILE_ERR_USAGE = -2   /* a bad argument, or a call at the wrong time; nothing has changed */
};

/* NOLINTNEXTLINE(modernize-use-using): this is C */
typedef enum {
    DUCTILE_ERRORS_ARE_FATAL = 0, /* the default: an error prints its cause and ends the job */
    DUCTILE_ERRORS_RETURN = 1
} ductile_error_mode;

#ifdef __cplusplus
extern "C" {
#endif

/* May come before ductile_init. Returns the previous mode. An error that leaves the other ranks waiting for this one,
   such as one in the middle of a resize, ends the job in either mode. */
DUCTILE_API int ductile_set_error_mode(ductile_error_mode mode);
/* The text of this thread's last error, or "". Valid until its next one. */
DUCTILE_API const char* ductile_last_error(void);

#ifdef __cplusplus
}
#endif

#endif
