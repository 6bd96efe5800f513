/* A chain of dense layers, for the peers that are libraries and not runtimes. make_nets.py writes its file. */
#ifndef LAYERS_H
#define LAYERS_H

#include "peer.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_LAYERS = 16 };
enum { NO_ACTIVATION, RELU, TANH };

typedef struct {
    int32_t inputs, outputs, activation;
    float *weights; /* [inputs][outputs], or [outputs][inputs] if the rows are first */
    float *bias;
    float *x, *y;
} layer;

static layer layers[MOST_LAYERS];
static int layer_count, rows;

static inline float *floats(int count) {
    return aligned_alloc(64, ((size_t)count / 16 + 2) * 64); /* XNNPACK reads a little past the end */
}

static inline void read_layers(const char *path) {
    FILE *file = fopen(path, "rb");
    if (!file) peer_stop("cannot open the layers");
    for (int32_t head[3]; layer_count < MOST_LAYERS && fread(head, sizeof head, 1, file);) {
        layer *l = &layers[layer_count++];
        *l = (layer){head[0], head[1], head[2], .weights = floats(head[0] * head[1]), .bias = floats(head[1])};
        for (int i = 0; i < l->inputs; i++)
            for (int o = 0; o < l->outputs; o++)
                if (!fread(&l->weights[peer_rows_first ? o * l->inputs + i : i * l->outputs + o], 4, 1, file))
                    peer_stop("the weights are cut short");
        if (!fread(l->bias, 4 * (size_t)l->outputs, 1, file)) peer_stop("a bias is cut short");
    }
    fclose(file);
}

/* Two arrays take turns, so that few cache lines are in use. */
static inline void bind_layers(const peer_array *input, const peer_array *output) {
    static float *hidden[2];
    int widest = 0;
    rows = (int)input->shape[0];
    for (int i = 0; i < layer_count; i++)
        if (layers[i].outputs > widest) widest = layers[i].outputs;
    for (int i = 0; i < 2; i++) {
        free(hidden[i]);
        hidden[i] = floats(rows * widest);
    }
    for (int i = 0; i < layer_count; i++) {
        layers[i].x = i ? layers[i - 1].y : input->data;
        layers[i].y = i + 1 < layer_count ? hidden[i % 2] : output->data;
    }
}

/* With -ffast-math, the compiler takes the C library's vector tanh. */
static inline void add_bias_and_activate(const layer *l) {
    float *restrict y = l->y;
    const float *restrict bias = l->bias;
    const float least = l->activation == RELU ? 0 : -1e38f;
    const int n = rows, width = l->outputs;
    if (peer_rows_first)
        for (int o = 0; o < width; o++)
            for (int row = 0; row < n; row++) y[o * n + row] = fmaxf(y[o * n + row] + bias[o], least);
    else
        for (int row = 0; row < n; row++)
            for (int o = 0; o < width; o++) y[row * width + o] = fmaxf(y[row * width + o] + bias[o], least);
    if (l->activation == TANH)
        for (int i = 0; i < n * width; i++) y[i] = tanhf(y[i]);
}

/* In Fortran's terms, y(m, n) = a(m, inputs) times b(inputs, n). */
typedef struct {
    int m, n;
    float *a, *b;
} product;

static inline product product_of(const layer *l) {
    return peer_rows_first ? (product){rows, l->outputs, l->x, l->weights}
                           : (product){l->outputs, rows, l->weights, l->x};
}

#endif
