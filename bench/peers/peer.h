/* A peer calls a runtime directly, as a program without tensorbridge would. serve.c is its main program. */
#ifndef PEER_H
#define PEER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { PEER_MOST_AXES = 7 };

typedef enum { PEER_FLOAT32, PEER_FLOAT64, PEER_INT64 } peer_type;

typedef struct {
    const char *name;
    peer_type type;
    int rank;
    int64_t shape[PEER_MOST_AXES];
    void *data; /* from malloc */
    size_t bytes;
} peer_array;

/* The arrays keep the simulation's order, with the rows along the fastest axis. Only libraries take that. */
extern bool peer_rows_first;

void peer_load(const char *path);
/* Called once for each new set of arrays, which last until the next. */
void peer_bind(const peer_array *inputs, int input_count, const peer_array *output);
void peer_predict(void);

void peer_stop(const char *message);

#ifdef __cplusplus
}
#endif
#endif
