/* Takes the orders that src/bench/session.ts describes. The output has the input's shape, but for its last extent,
 * which PEER_OUTPUT_WIDTH gives. */
#define _POSIX_C_SOURCE 200809L
#include "peer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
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

/* Returns the number of elements. */
static size_t read_shape(peer_array *array) {
    char line[256];
    if (!fgets(line, sizeof line, stdin)) peer_stop("no extents came");
    size_t count = 1;
    array->rank = 0;
    for (const char *word = strtok(line, " \n"); word && array->rank < 4; word = strtok(NULL, " \n")) {
        memmove(array->shape + 1, array->shape, (size_t)array->rank++ * sizeof *array->shape);
        array->shape[0] = atoll(word);
        count *= (size_t)array->shape[0];
    }
    return count;
}

static void prepare(peer_array *input, peer_array *output, const char *prefix) {
    free(input->data);
    free(output->data);
    const size_t count = read_shape(input);
    const char *width = getenv("PEER_OUTPUT_WIDTH");
    struct stat about;
    FILE *file = fopen("input-0", "rb");
    if (!width || !file || fstat(fileno(file), &about)) peer_stop("input-0 or PEER_OUTPUT_WIDTH is missing");
    input->bytes = (size_t)about.st_size;
    input->element_bytes = input->bytes / count;
    input->data = malloc(input->bytes);
    if (fread(input->data, 1, input->bytes, file) != input->bytes || fclose(file)) peer_stop("cannot read input-0");

    const int last = input->rank - 1;
    *output = *input;
    output->shape[last] = atoll(width);
    output->bytes = input->bytes / (size_t)input->shape[last] * (size_t)output->shape[last];
    output->data = malloc(output->bytes);
    peer_bind(input, output);
    peer_predict(input, output);

    char name[256];
    snprintf(name, sizeof name, "%s-0", prefix);
    file = fopen(name, "wb");
    if (!file || fwrite(output->data, 1, output->bytes, file) != output->bytes || fclose(file))
        peer_stop("cannot write the output");
}

int main(int count, char **arguments) {
    if (count != 3) peer_stop("usage: PEER PREFIX MODEL");
    peer_array input = {0}, output = {0};
    double start = now();
    peer_load(arguments[2]);
    for (;;) {
        printf("tensorbridge-seconds %.9f\n", now() - start);
        fflush(stdout);
        char line[64];
        if (!fgets(line, sizeof line, stdin)) return 0;
        const long calls = atol(line);
        start = now();
        if (calls == 0) prepare(&input, &output, arguments[1]);
        for (long i = 0; i < calls; i++) peer_predict(&input, &output);
    }
}
