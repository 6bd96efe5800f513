/* The custom operator lab.Triple, for ONNX Runtime: y = 3 x. */
#include <onnxruntime_c_api.h>

static const OrtApi *ort;

static void check(OrtStatus *failure) {
    if (failure) abort();
}

static void compute(void *kernel, OrtKernelContext *context) {
    const OrtValue *x;
    OrtValue *y;
    OrtTensorTypeAndShapeInfo *info;
    int64_t shape[2];
    void *from, *to;
    check(ort->KernelContext_GetInput(context, 0, &x));
    check(ort->GetTensorTypeAndShape(x, &info));
    check(ort->GetDimensions(info, shape, 2));
    ort->ReleaseTensorTypeAndShapeInfo(info);
    check(ort->KernelContext_GetOutput(context, 0, shape, 2, &y));
    check(ort->GetTensorMutableData((OrtValue *)x, &from));
    check(ort->GetTensorMutableData(y, &to));
    for (int64_t i = 0; i < shape[0] * shape[1]; i++) ((float *)to)[i] = 3 * ((float *)from)[i];
}

static void *create(const OrtCustomOp *op, const OrtApi *api, const OrtKernelInfo *info) {
    return NULL;
}

static void destroy(void *kernel) {}

static const char *name(const OrtCustomOp *op) {
    return "Triple";
}

static const char *provider(const OrtCustomOp *op) {
    return NULL;
}

static ONNXTensorElementDataType type(const OrtCustomOp *op, size_t index) {
    return ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT;
}

static size_t one(const OrtCustomOp *op) {
    return 1;
}

static OrtCustomOpInputOutputCharacteristic required(const OrtCustomOp *op, size_t index) {
    return INPUT_OUTPUT_REQUIRED;
}

OrtStatus *RegisterCustomOps(OrtSessionOptions *options, const OrtApiBase *base) {
    static const OrtCustomOp triple = {8,    create, name,    provider, type,     one,
                                       type, one,    compute, destroy,  required, required};
    OrtCustomOpDomain *domain;
    ort = base->GetApi(ORT_API_VERSION);
    check(ort->CreateCustomOpDomain("lab", &domain));
    check(ort->CustomOpDomain_Add(domain, &triple));
    return ort->AddCustomOpDomain(options, domain);
}
