/* cc simulation.c -o simulation $(pkg-config --cflags --libs tensorbridge-c) && ./simulation MODEL */
#include <stdio.h>
#include <tensorbridge.h>

int main(int count, char **arguments) {
    _Alignas(TB_ALIGNMENT) float x[8] = {1, 2, 3, 4, 5, 6, 7, 8}, forcing[8];
    const int64_t shape[] = {1, 8};
    const tb_argument input = {.array = tb_dense_array(x, TB_FLOAT32, 2, shape)};
    const tb_argument output = {.array = tb_dense_array(forcing, TB_FLOAT32, 2, shape)};

    tb_model net = {0};
    if (tb_model_load(count > 1 ? arguments[1] : "", NULL, &net) || tb_model_predict(net, &input, 1, &output, 1)) {
        fprintf(stderr, "%s\n", tb_error_message());
        return 1;
    }
    tb_model_close(&net);
    for (int i = 0; i < 8; i++) printf("%10.5f", forcing[i]);
    putchar('\n');
    return 0;
}
