/* Takes the orders that src/bench/session.ts describes. The arguments after the model describe each input, and then the
 * one output, as NAME:TYPE:SHAPE, where TYPE is a peer_type. The output's first extent is the first input's. */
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

enum { MOST_ARRAYS = 8 };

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
    array->data = malloc(array->bytes);
}

static void read_input(peer_array *input, int index) {
    for (int axis = input->rank - 1; axis >= 0; axis--)
        if (scanf("%" SCNd64, &input->shape[axis]) != 1) peer_stop("too few extents came");
    allocate(input);
    char name[32];
    snprintf(name, sizeof name, "input-%d", index);
    FILE *file = fopen(name, "rb");
    if (!file || fread(input->data, 1, input->bytes, file) != input->bytes || fclose(file))
        peer_stop("cannot read an input");
}

static void prepare(peer_array *inputs, int input_count, peer_array *output, const char *prefix) {
    for (int i = 0; i < input_count; i++) read_input(&inputs[i], i);
    output->shape[0] = inputs->shape[0];
    allocate(output);
    peer_bind(inputs, input_count, output);
    peer_predict();

    char name[256];
    snprintf(name, sizeof name, "%s-0", prefix);
    FILE *file = fopen(name, "wb");
    if (!file || fwrite(output->data, 1, output->bytes, file) != output->bytes || fclose(file))
        peer_stop("cannot write the output");
}

int main(int count, char **arguments) {
    const int input_count = count - 4;
    if (input_count < 1 || input_count >= MOST_ARRAYS) peer_stop("usage: PEER PREFIX MODEL INPUT... OUTPUT");
    peer_array arrays[MOST_ARRAYS];
    for (int i = 0; i <= input_count; i++) arrays[i] = described(arguments[3 + i]);
    double start = now();
    peer_load(arguments[2]);
    for (;;) {
        printf("tensorbridge-seconds %.9f\n", now() - start);
        fflush(stdout);
        long calls;
        if (scanf("%ld", &calls) != 1) return 0;
        start = now();
        if (calls == 0) prepare(arrays, input_count, &arrays[input_count], arguments[1]);
        for (long i = 0; i < calls; i++) peer_predict();
    }
}
