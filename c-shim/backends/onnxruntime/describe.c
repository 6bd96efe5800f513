/* The tensors that an ONNX file declares. */
#include "model.h"

#include <ctype.h>
#include <string.h>

/* The names of the inputs' free extents. The one at index i has the mark TB_ANY - 1 - i in a spec. */
typedef struct symbols {
    tb_pool *pool;
    char **names;
    size_t count;
} symbols;

static int64_t mark_of(symbols *known, const char *name, bool may_add) {
    /* Some exporters write these for every free extent, and mean no equality by it. */
    if (!name || !isalpha((unsigned char)name[0]) || strcmp(name, "None") == 0) return TB_ANY;
    size_t index = 0;
    while (index < known->count && strcmp(known->names[index], name) != 0) index++;
    if (index == known->count) {
        if (!may_add || !(known->names[index] = tb_pool_text(known->pool, tb_bytes_of(name)))) return TB_ANY;
        known->count++;
    }
    return TB_ANY - 1 - (int64_t)index;
}

static const char *unsupported_type(ONNXTensorElementDataType type) {
    switch (type) {
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING: return "a string tensor";
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16: return "a float16 tensor";
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_BFLOAT16: return "a bfloat16 tensor";
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT16: return "a uint16 tensor";
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT32: return "a uint32 tensor";
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT64: return "a uint64 tensor";
    default: return tb_ort_dtype(type) ? NULL : "a tensor of a type that Fortran lacks";
    }
}

static bool has_shape(const OrtTensorTypeAndShapeInfo *info, size_t rank) {
#if ORT_API_VERSION >= 24
    return rank > 0 || tb_ort->TensorTypeAndShape_HasShape(info);
#else /* A scalar and an unknown rank look alike. */
    (void)info;
    return rank > 0;
#endif
}

static OrtStatus *read_tensor(const OrtTypeInfo *type_info, symbols *known, bool is_input, tb_backend_tensor *tensor) {
    const OrtTensorTypeAndShapeInfo *info;
    TB_ORT_TRY(tb_ort->CastTypeInfoToTensorInfo(type_info, &info));
    if (!info) {
        tensor->unsupported = "a sequence, a map or an optional value";
        return NULL;
    }
    ONNXTensorElementDataType type;
    size_t rank;
    TB_ORT_TRY(tb_ort->GetTensorElementType(info, &type));
    TB_ORT_TRY(tb_ort->GetDimensionsCount(info, &rank));
    tensor->unsupported = rank > TB_MAX_RANK ? "a tensor of a rank above 7" : unsupported_type(type);
    if (tensor->unsupported) return NULL;

    tb_spec *spec = &tensor->spec;
    const char *names[TB_MAX_RANK] = {0};
    spec->dtype = tb_ort_dtype(type);
    spec->rank = has_shape(info, rank) ? (int32_t)rank : TB_ANY;
    TB_ORT_TRY(tb_ort->GetDimensions(info, spec->shape, rank));
    TB_ORT_TRY(tb_ort->GetSymbolicDimensions(info, names, rank));
    for (size_t axis = 0; axis < rank; axis++)
        if (spec->shape[axis] < 0) spec->shape[axis] = mark_of(known, names[axis], is_input);
    return NULL;
}

static OrtStatus *read_side(tb_ort_model *model, bool is_input, size_t count, symbols *known) {
    const OrtSession *session = model->session;
    tb_ort_side *side = is_input ? &model->inputs : &model->outputs;
    OrtAllocator *allocator;
    TB_ORT_TRY(tb_ort->GetAllocatorWithDefaultOptions(&allocator));
    side->tensors = tb_pool_zeros(&model->pool, count + 1, sizeof *side->tensors);
    side->names = tb_pool_zeros(&model->pool, count + 1, sizeof *side->names);
    if (!side->tensors || !side->names) return tb_ort_out_of_memory();
    side->count = count;
    for (size_t i = 0; i < count; i++) {
        char *name;
        TB_ORT_TRY(
            (is_input ? tb_ort->SessionGetInputName : tb_ort->SessionGetOutputName)(session, i, allocator, &name));
        side->tensors[i].spec.name = side->names[i] = tb_pool_text(&model->pool, tb_bytes_of(name));
        allocator->Free(allocator, name);
        if (!side->names[i]) return tb_ort_out_of_memory();
        OrtTypeInfo *info;
        TB_ORT_TRY((is_input ? tb_ort->SessionGetInputTypeInfo : tb_ort->SessionGetOutputTypeInfo)(session, i, &info));
        OrtStatus *failure = read_tensor(info, known, is_input, &side->tensors[i]);
        tb_ort->ReleaseTypeInfo(info);
        TB_ORT_TRY(failure);
    }
    return NULL;
}

/* The caller's ranks and sizes make trial runs possible. The core reports any that do not fit the model. */
static void adopt_given_shapes(tb_ort_side *inputs, const tb_options *options) {
    for (size_t g = 0; options->inputs && g < options->input_count; g++) {
        const tb_spec *given = &options->inputs[g];
        for (size_t i = 0; i < inputs->count; i++) {
            tb_spec *spec = &inputs->tensors[i].spec;
            if (inputs->count > 1 && strcmp(spec->name, given->name) != 0) continue;
            for (int32_t axis = 0; spec->rank == TB_ANY && axis < given->rank; axis++) spec->shape[axis] = TB_ANY;
            if (spec->rank == TB_ANY) spec->rank = given->rank;
            for (int32_t axis = 0; spec->rank == given->rank && axis < given->rank; axis++)
                if (spec->shape[axis] < 0 && given->shape[axis] >= 0) spec->shape[axis] = given->shape[axis];
        }
    }
}

static tb_ort_extent declared_extent(const tb_ort_side *inputs, int64_t extent) {
    if (extent >= 0) return (tb_ort_extent){.kind = TB_EXTENT_FIXED, .size = extent};
    for (size_t i = 0; i < inputs->count && extent != TB_ANY; i++)
        for (int32_t axis = 0; axis < inputs->tensors[i].spec.rank; axis++)
            if (inputs->tensors[i].spec.shape[axis] == extent)
                return (tb_ort_extent){.kind = TB_EXTENT_OF_INPUT, .input = i, .axis = axis};
    return (tb_ort_extent){.kind = TB_EXTENT_UNKNOWN};
}

static void read_forecasts(tb_ort_model *model) {
    for (size_t o = 0; o < model->outputs.count; o++) {
        tb_spec *spec = &model->outputs.tensors[o].spec;
        for (int32_t axis = 0; axis < spec->rank; axis++)
            model->forecasts[o].extents[axis] = declared_extent(&model->inputs, spec->shape[axis]);
        /* For an output that is an input, it hands back the input's own value. */
        for (size_t i = 0; i < model->inputs.count; i++)
            model->forecasts[o].unbindable |= strcmp(spec->name, model->inputs.names[i]) == 0;
    }
}

OrtStatus *tb_ort_describe(tb_ort_model *model, const tb_options *options) {
    size_t input_count, output_count; /* ONNX Runtime leaves out initialisers that are listed as inputs */
    TB_ORT_TRY(tb_ort->SessionGetInputCount(model->session, &input_count));
    TB_ORT_TRY(tb_ort->SessionGetOutputCount(model->session, &output_count));
    model->forecasts = tb_pool_zeros(&model->pool, output_count + 1, sizeof *model->forecasts);
    symbols known = {&model->pool, tb_pool_zeros(&model->pool, input_count * TB_MAX_RANK + 1, sizeof(char *)), 0};
    if (!known.names || !model->forecasts) return tb_ort_out_of_memory();
    TB_ORT_TRY(read_side(model, true, input_count, &known));
    TB_ORT_TRY(read_side(model, false, output_count, &known));
    read_forecasts(model);
    adopt_given_shapes(&model->inputs, options);
    return NULL;
}
