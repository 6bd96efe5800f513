/* Each rank adds its row's gradient to the plan pair.tbm, and all take the step. */
#include <mpi.h>

#include "tensorbridge_ranks.h"

#include <stdio.h>

int main(void) {
    MPI_Init(NULL, NULL);
    const tb_ranks ranks = tb_mpi_ranks(MPI_COMM_WORLD);
    tb_options options = TB_DEFAULT_OPTIONS;
    options.ranks = &ranks;
    tb_optimizer sgd = TB_DEFAULT_OPTIMIZER;
    sgd.name = "sgd";
    sgd.rate = 1;
    tb_model model = {0};
    tb_array gradient;
    float x[] = {1, 0}, a[2], b;
    const tb_argument input = {tb_dense_array(x, TB_FLOAT32, 2, (int64_t[]){1, 2}), NULL};
    const tb_argument outputs[] = {{tb_dense_array(a, TB_FLOAT32, 2, (int64_t[]){1, 2}), NULL},
                                   {tb_dense_array(&b, TB_FLOAT32, 2, (int64_t[]){1, 1}), NULL}};
    bool failed = tb_model_load("pair.tbm", &options, &model) || tb_model_set_optimizer(model, &sgd) ||
                  tb_model_gradient(model, &gradient);
    for (int i = 0; !failed && i < gradient.shape[0]; i++) ((float *)gradient.data)[i] = 1;
    failed =
        failed || tb_model_update(model) || tb_model_predict(model, &input, 1, outputs, 2) || tb_model_close(&model);
    if (failed)
        puts(tb_error_message());
    else
        printf("%g %g\n", a[0], b);
    MPI_Finalize();
    return failed;
}
