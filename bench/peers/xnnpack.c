/* XNNPACK's operators, with the weights packed and the arrays bound beforehand. */
#include "layers.h"

#include <xnnpack.h>

static xnn_operator_t products[MOST_LAYERS], activations[MOST_LAYERS];

static void check(enum xnn_status status) {
    if (status != xnn_status_success) peer_stop("XNNPACK refused a layer");
}

void peer_load(const char *path) {
    check(xnn_initialize(NULL));
    read_layers(path);
    for (int i = 0; i < layer_count; i++) {
        const layer *l = &layers[i];
        check(xnn_create_fully_connected_nc_f32(l->inputs, l->outputs, l->inputs, l->outputs, l->weights, l->bias,
                                                l->activation == RELU ? 0 : -INFINITY, INFINITY,
                                                XNN_FLAG_TRANSPOSE_WEIGHTS, NULL, NULL, &products[i]));
        if (l->activation == TANH)
            check(xnn_create_unary_elementwise_nc(xnn_unary_tanh, xnn_datatype_fp32, xnn_datatype_fp32, NULL, NULL,
                                                  NULL, 0, &activations[i]));
    }
}

void peer_bind(const peer_array *inputs, int input_count, const peer_array *output) {
    (void)input_count;
    bind_layers(inputs, output);
    for (int i = 0; i < layer_count; i++) {
        const layer *l = &layers[i];
        check(xnn_reshape_fully_connected_nc_f32(products[i], rows, NULL));
        check(xnn_setup_fully_connected_nc_f32(products[i], l->x, l->y));
        if (!activations[i]) continue;
        check(xnn_reshape_unary_elementwise_nc(activations[i], rows, l->outputs, l->outputs, l->outputs, NULL));
        check(xnn_setup_unary_elementwise_nc(activations[i], l->y, l->y));
    }
}

void peer_predict(void) {
    for (int i = 0; i < layer_count; i++) {
        check(xnn_run_operator(products[i], NULL));
        if (activations[i]) check(xnn_run_operator(activations[i], NULL));
    }
}
