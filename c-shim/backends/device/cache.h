/* Compiled kernels on the disk, which ranks and later loads share. A cache that cannot be used is never an error. */
#ifndef TBD_CACHE_H
#define TBD_CACHE_H

#include <stdbool.h>
#include <stddef.h>

enum { TBD_DIGEST_DIGITS = 64 };

typedef struct tbd_cached {
    char *image; /* null if there is none; a null byte follows it */
    size_t bytes;
    int file; /* or -1 */
    char key[TBD_DIGEST_DIGITS + 1];
} tbd_cached;

/* Whether the user has chosen the folder. */
bool tbd_cache_is_named(void);

/* Finds what `source` compiles to. `maker` names the compiler, its options and the device; null finds and keeps
 * nothing. If there is no image, others who look for the same one wait until this is closed. */
tbd_cached tbd_look_up(const char *maker, const char *source);
void tbd_keep(const tbd_cached *cached, const char *image, size_t bytes);
void tbd_close_cached(tbd_cached *cached);

#endif
