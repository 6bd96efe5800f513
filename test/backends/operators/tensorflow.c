/* The custom operator Triple, for TensorFlow: y = 3 x. */
#include <tensorflow/c/c_api.h>

/* TensorFlow's packages export these, and leave their headers out. */
void TF_GetInput(void *context, int index, TF_Tensor **tensor, TF_Status *status);
TF_Tensor *TF_AllocateOutput(void *context, int index, TF_DataType type, const int64_t *shape, int rank, size_t bytes,
                             TF_Status *status);
void *TF_NewOpDefinitionBuilder(const char *name);
void TF_OpDefinitionBuilderAddInput(void *op, const char *spec);
void TF_OpDefinitionBuilderAddOutput(void *op, const char *spec);
void TF_OpDefinitionBuilderSetShapeInferenceFunction(void *op, void (*infer)(void *, TF_Status *));
void TF_RegisterOpDefinition(void *op, TF_Status *status);
void TF_ShapeInferenceContextSetUnknownShape(void *context, TF_Status *status);
void *TF_NewKernelBuilder(const char *op, const char *device, void *create, void (*compute)(void *, void *),
                          void *destroy);
void TF_RegisterKernelBuilder(const char *name, void *kernel, TF_Status *status);

static void compute(void *kernel, void *context) {
    (void)kernel;
    TF_Status *status = TF_NewStatus();
    TF_Tensor *x;
    TF_GetInput(context, 0, &x, status);
    const int64_t shape[] = {TF_Dim(x, 0), TF_Dim(x, 1)};
    TF_Tensor *y = TF_AllocateOutput(context, 0, TF_FLOAT, shape, 2, TF_TensorByteSize(x), status);
    for (int64_t i = 0; i < shape[0] * shape[1]; i++)
        ((float *)TF_TensorData(y))[i] = 3 * ((float *)TF_TensorData(x))[i];
    TF_DeleteTensor(x);
    TF_DeleteTensor(y);
    TF_DeleteStatus(status);
}

__attribute__((constructor)) static void register_triple(void) {
    TF_Status *status = TF_NewStatus();
    void *op = TF_NewOpDefinitionBuilder("Triple");
    TF_OpDefinitionBuilderAddInput(op, "x: float");
    TF_OpDefinitionBuilderAddOutput(op, "y: float");
    TF_OpDefinitionBuilderSetShapeInferenceFunction(op, TF_ShapeInferenceContextSetUnknownShape);
    TF_RegisterOpDefinition(op, status);
    TF_RegisterKernelBuilder("Triple", TF_NewKernelBuilder("Triple", "CPU", NULL, compute, NULL), status);
    TF_DeleteStatus(status);
}
