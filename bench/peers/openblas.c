/* Plain code over BLAS: one sgemm and one loop for each layer. */
#include "layers.h"

#include <cblas.h>

void peer_load(const char *path) {
    openblas_set_num_threads(1);
    read_layers(path);
}

void peer_bind(const peer_array *inputs, int input_count, const peer_array *output) {
    (void)input_count;
    bind_layers(inputs, output);
}

void peer_predict(void) {
    for (const layer *l = layers; l < layers + layer_count; l++) {
        const product p = product_of(l);
        cblas_sgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, p.m, p.n, l->inputs, 1, p.a, p.m, p.b, l->inputs, 0,
                    l->y, p.m);
        add_bias_and_activate(l);
    }
}
