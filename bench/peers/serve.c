/* Takes the orders that src/bench/session.ts describes. The arguments after the model describe each input, and then the
 * one output, as NAME:TYPE:SHAPE, where TYPE is a peer_type. The output's first extent is the first input's.
 * With PEER_SWEPT_BYTES it stands in a simulation: the one input and the output are real64 with the batch first, each
 * call packs and unpacks them, and other work goes through that many bytes between calls. */
#define _POSIX_C_SOURCE 200809L
#include "peer.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

void peer_stop(const char *message) {
    fprintf(stderr, "%s\n", message);
    exit(1);
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

enum { MOST_ARRAYS = 8, CACHE_LINE = 64 };

bool peer_rows_first;
static size_t swept_bytes;
static volatile char *swept;
static double *fields[2];

/* The loops that a simulation's author writes between x(rows, levels, features) and a runtime's order. */
static inline void pack_or_unpack(const peer_array *array, double *restrict field, bool packs) {
    float *restrict packed = array->data;
    const int64_t rows = array->shape[0], levels = array->shape[1], features = array->rank > 2 ? array->shape[2] : 1;
    if (peer_rows_first) {
        for (int64_t i = 0; i < rows * levels; i++)
            if (packs)
                packed[i] = (float)field[i];
            else
                field[i] = packed[i];
        return;
    }
    for (int64_t feature = 0; feature < features; feature++)
        for (int64_t level = 0; level < levels; level++)
            for (int64_t row = 0; row < rows; row++) {
                const int64_t at = (row * levels + level) * features + feature;
                if (packs)
                    packed[at] = (float)*field++;
                else
                    *field++ = packed[at];
            }
}

static void call(const peer_array *input, const peer_array *output) {
    if (swept) pack_or_unpack(input, fields[0], true);
    peer_predict();
    if (swept) pack_or_unpack(output, fields[1], false);
}

static double seconds_for(long calls, const peer_array *input, const peer_array *output) {
    const long together = swept ? 1 : calls;
    double seconds = 0;
    for (; calls > 0; calls -= together) {
        for (size_t at = 0; at < swept_bytes; at += CACHE_LINE) swept[at]++;
        now(); /* brings the clock's own code back */
        const double start = now();
        for (long i = 0; i < together; i++) call(input, output);
        seconds += now() - start;
    }
    return seconds;
}

/* Where an array's file is read to or written from. */
static void *outer(const peer_array *array, int side, size_t *bytes) {
    *bytes = (swept ? 2 : 1) * array->bytes;
    if (swept) fields[side] = realloc(fields[side], *bytes);
    return swept ? fields[side] : array->data;
}

static peer_array described(char *text) {
    peer_array array = {.name = strtok(text, ":")};
    array.type = (peer_type)atoi(strtok(NULL, ":"));
    for (const char *word; array.rank < PEER_MOST_AXES && (word = strtok(NULL, ","));)
        array.shape[array.rank++] = atoll(word);
    return array;
}

static void allocate(peer_array *array) {
    array->bytes = array->type == PEER_FLOAT32 ? 4 : 8;
    for (int axis = 0; axis < array->rank; axis++) array->bytes *= (size_t)array->shape[axis];
    free(array->data);
    array->data = malloc(array->bytes + CACHE_LINE);
}

static void read_input(peer_array *input, int index) {
    for (int axis = input->rank - 1; axis >= 0; axis--)
        if (scanf("%" SCNd64, &input->shape[swept ? input->rank - 1 - axis : axis]) != 1)
            peer_stop("too few extents came");
    allocate(input);
    char name[32];
    snprintf(name, sizeof name, "input-%d", index);
    FILE *file = fopen(name, "rb");
    size_t bytes;
    void *data = outer(input, 0, &bytes);
    if (!file || fread(data, 1, bytes, file) != bytes || fclose(file)) peer_stop("cannot read an input");
}

static void prepare(peer_array *inputs, int input_count, peer_array *output, const char *prefix) {
    for (int i = 0; i < input_count; i++) read_input(&inputs[i], i);
    output->shape[0] = inputs->shape[0];
    allocate(output);
    peer_bind(inputs, input_count, output);
    size_t bytes;
    const void *data = outer(output, 1, &bytes);
    call(inputs, output);

    char name[256];
    snprintf(name, sizeof name, "%s-0", prefix);
    FILE *file = fopen(name, "wb");
    if (!file || fwrite(data, 1, bytes, file) != bytes || fclose(file)) peer_stop("cannot write the output");
}

int main(int count, char **arguments) {
    const int input_count = count - 4;
    if (input_count < 1 || input_count >= MOST_ARRAYS) peer_stop("usage: PEER PREFIX MODEL INPUT... OUTPUT");
    peer_array arrays[MOST_ARRAYS];
    for (int i = 0; i <= input_count; i++) arrays[i] = described(arguments[3 + i]);
    const char *bytes = getenv("PEER_SWEPT_BYTES");
    if (bytes) swept = calloc(swept_bytes = (size_t)atoll(bytes), 1);
    peer_rows_first = getenv("PEER_ROWS_FIRST");
    const double start = now();
    peer_load(arguments[2]);
    for (double seconds = now() - start;;) {
        printf("tensorbridge-seconds %.9f\n", seconds);
        fflush(stdout);
        long calls;
        if (scanf("%ld", &calls) != 1) return 0;
        if (calls == 0) prepare(arrays, input_count, &arrays[input_count], arguments[1]);
        seconds = seconds_for(calls, arrays, &arrays[input_count]);
    }
}
