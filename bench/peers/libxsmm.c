/* libxsmm, with a kernel generated beforehand for each layer's exact shape. */
#include "layers.h"

#include <libxsmm.h>

static libxsmm_smmfunction kernels[MOST_LAYERS];

void peer_load(const char *path) {
    libxsmm_init();
    read_layers(path);
}

void peer_bind(const peer_array *inputs, int input_count, const peer_array *output) {
    (void)input_count;
    bind_layers(inputs, output);
    const float one = 1, zero = 0;
    const int plain = LIBXSMM_GEMM_PREFETCH_NONE;
    for (int i = 0; i < layer_count; i++) {
        const product p = product_of(&layers[i]);
        kernels[i] = libxsmm_smmdispatch(p.m, p.n, layers[i].inputs, NULL, NULL, NULL, &one, &zero, NULL, &plain);
        if (!kernels[i]) peer_stop("libxsmm has no kernel for a layer");
    }
}

void peer_predict(void) {
    for (int i = 0; i < layer_count; i++) {
        const product p = product_of(&layers[i]);
        kernels[i](p.a, p.b, layers[i].y);
        add_bias_and_activate(&layers[i]);
    }
}
