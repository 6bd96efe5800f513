/* A peer calls a runtime directly, as a program without tensorbridge would. serve.c is its main program. */
#ifndef PEER_H
#define PEER_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    void *data; /* from malloc */
    size_t bytes, element_bytes;
    int rank;
    int64_t shape[4];
} peer_array;

void peer_load(const char *path);
/* Called once for each new pair of arrays. */
void peer_bind(const peer_array *input, const peer_array *output);
void peer_predict(const peer_array *input, const peer_array *output);

void peer_stop(const char *message);

#ifdef __cplusplus
}
#endif
#endif
