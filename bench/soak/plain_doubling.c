/* The plain recipe on the same 256 MiB: TF_NewTensor on a malloc'ed array, default options, the result copied out.
 * Prints the median of five calls, in milliseconds. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tensorflow/c/c_api.h>
#include <time.h>

enum { ROWS = 16 << 20, COUNT = 4 * ROWS, ROUNDS = 5 };

static void keep(void *data, size_t bytes, void *context) {
    (void)data, (void)bytes, (void)context;
}

static int ascending(const void *a, const void *b) {
    return *(const double *)a > *(const double *)b ? 1 : -1;
}

static double milliseconds(void) {
    struct timespec now;
    timespec_get(&now, TIME_UTC);
    return 1e3 * (double)now.tv_sec + 1e-6 * (double)now.tv_nsec;
}

int main(int count, char **arguments) {
    TF_Status *status = TF_NewStatus();
    TF_Graph *graph = TF_NewGraph();
    TF_Session *session = TF_LoadSessionFromSavedModel(TF_NewSessionOptions(), NULL, arguments[count - 1],
                                                       (const char *[]){"serve"}, 1, graph, NULL, status);
    const TF_Output input = {TF_GraphOperationByName(graph, "serving_default_x"), 0};
    const TF_Output output = {TF_GraphOperationByName(graph, "PartitionedCall"), 0};
    float *x = malloc(COUNT * sizeof *x), *y = malloc(COUNT * sizeof *y);
    if (!session || !x || !y) return 1;
    for (size_t i = 0; i < COUNT; i++) x[i] = y[i] = 1;
    double times[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        const double start = milliseconds();
        TF_Tensor *given = TF_NewTensor(TF_FLOAT, (int64_t[]){ROWS, 4}, 2, x, COUNT * sizeof *x, keep, NULL), *result;
        TF_SessionRun(session, NULL, &input, &given, 1, &output, &result, 1, NULL, 0, NULL, status);
        if (TF_GetCode(status) != TF_OK) return 1;
        memcpy(y, TF_TensorData(result), COUNT * sizeof *y);
        TF_DeleteTensor(given);
        TF_DeleteTensor(result);
        times[round] = milliseconds() - start;
    }
    qsort(times, ROUNDS, sizeof *times, ascending);
    printf("%.2f\n", times[ROUNDS / 2]);
    return y[COUNT - 1] != 2;
}
