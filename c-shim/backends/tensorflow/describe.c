/* Describes a loaded model's tensors to the core. */
#include "model.h"

#include <string.h>

static const TF_DataType types[] = {
    [TB_FLOAT32] = TF_FLOAT,       [TB_FLOAT64] = TF_DOUBLE,        [TB_INT8] = TF_INT8,   [TB_INT16] = TF_INT16,
    [TB_INT32] = TF_INT32,         [TB_INT64] = TF_INT64,           [TB_UINT8] = TF_UINT8, [TB_BOOL] = TF_BOOL,
    [TB_COMPLEX64] = TF_COMPLEX64, [TB_COMPLEX128] = TF_COMPLEX128,
};

TF_DataType tb_tf_type_of(int32_t dtype) {
    return types[dtype];
}

tb_dtype tb_tf_dtype_of(TF_DataType type) {
    for (tb_dtype dtype = TB_FLOAT32; dtype <= TB_COMPLEX128; dtype++)
        if (types[dtype] == type) return dtype;
    return TB_UNKNOWN_DTYPE;
}

static const char *unsupported_type(TF_DataType type) {
    switch (type) {
    case TF_STRING: return "a string tensor";
    case TF_HALF: return "a float16 tensor";
    case TF_BFLOAT16: return "a bfloat16 tensor";
    case TF_UINT16:
    case TF_UINT32:
    case TF_UINT64: return "a tensor of unsigned integers wider than 8 bits";
    default: return "a quantised, resource or variant tensor";
    }
}

/* Why the model must not be lent the caller's memory, or null. Operators with state are presumed to keep what they
 * are given, unless they are known not to. */
static const char *copy_reason(const tb_tf_graph *graph, TF_Status *status) {
    static const char *const writers[] = {"Inplace*", NULL};
    static const char *const keepers[] = {"Assign", "GetSessionHandle*", NULL};
    static const char *const harmless[] = {"VarHandleOp",
                                           "Variable",
                                           "VariableV2",
                                           "ReadVariableOp",
                                           "VarIsInitializedOp",
                                           "VariableShape",
                                           "ResourceGather*",
                                           "AssignAddVariableOp",
                                           "AssignSubVariableOp",
                                           "StatefulPartitionedCall",
                                           "If",
                                           "While",
                                           "Case",
                                           "Assert",
                                           "CheckNumerics*",
                                           "Print*",
                                           "Random*",
                                           "TruncatedNormal",
                                           "Multinomial",
                                           "RngReadAndSkip",
                                           "TensorArray*",
                                           "Stack*",
                                           "HashTable*",
                                           "LookupTableFind*",
                                           "LookupTableSize*",
                                           "DisableCopyOnRead",
                                           NULL};
    if (tb_tf_graph_runs(graph, writers)) return "the model can write to its input";
    bool keeps = tb_tf_graph_runs(graph, keepers);
    for (size_t i = 0; i < graph->op_count && !keeps; i++) {
        char op[256];
        snprintf(op, sizeof op, "%.*s", TB_BYTES_TEXT(graph->ops[i]));
        keeps = !tb_bytes_match_any(graph->ops[i], harmless) && tf.OpIsStateful(op, status);
    }
    return keeps ? "the model has state, and can keep its input between calls" : NULL;
}

static void find_shape(TF_Graph *graph, const tb_tf_port *declared, TF_Output port, tb_spec *spec, TF_Status *status) {
    spec->rank = declared->rank;
    memcpy(spec->shape, declared->shape, sizeof spec->shape);
    if (spec->rank != TB_ANY) return;
    spec->rank = tf.GraphGetTensorNumDims(graph, port, status);
    if (spec->rank > 0 && spec->rank <= TB_MAX_RANK)
        tf.GraphGetTensorShape(graph, port, spec->shape, spec->rank, status);
}

static tb_status describe_tensor(tb_tf_model *model, const tb_tf_port *declared, tb_backend_tensor *tensor,
                                 TF_Output *port, TF_Status *status, tb_error *error) {
    enum { REFERENCE_TYPES = 100 };
    const char *node = tb_pool_text(&model->pool, declared->node);
    if (!node || !(tensor->spec.name = tb_pool_text(&model->pool, declared->name))) return tb_out_of_memory(error);
    if (!declared->node.data) {
        tensor->unsupported = "a sparse or ragged tensor";
        return TB_OK;
    }
    *port = (TF_Output){tf.GraphOperationByName(model->graph, node), declared->index};
    if (!port->oper || port->index >= tf.OperationNumOutputs(port->oper)) {
        tensor->unsupported = "a node without such a result";
        return TB_OK;
    }
    const TF_DataType type = (TF_DataType)(tf.OperationOutputType(*port) % REFERENCE_TYPES);
    tensor->spec.dtype = (int32_t)tb_tf_dtype_of(type);
    find_shape(model->graph, declared, *port, &tensor->spec, status);
    if (!tensor->spec.dtype)
        tensor->unsupported = unsupported_type(type);
    else if (tensor->spec.rank > TB_MAX_RANK)
        tensor->unsupported = "of a rank above 7";
    return TB_OK;
}

static tb_status describe_side(tb_tf_model *model, const tb_tf_ports *declared, tb_tf_side *side, TF_Status *status,
                               tb_error *error) {
    side->tensors = tb_pool_zeros(&model->pool, declared->count + 1, sizeof *side->tensors);
    side->ports = tb_pool_zeros(&model->pool, declared->count + 1, sizeof *side->ports);
    if (!side->tensors || !side->ports) return tb_out_of_memory(error);
    side->count = declared->count;
    for (size_t i = 0; i < side->count; i++)
        TB_TRY(describe_tensor(model, &declared->items[i], &side->tensors[i], &side->ports[i], status, error));
    return TB_OK;
}

tb_status tb_tf_describe(const tb_tf_outline *outline, tb_tf_model *model, tb_backend_description *description,
                         tb_error *error) {
    TF_Status *status = tf.NewStatus();
    const char *reason = copy_reason(&outline->graph, status);
    tb_status outcome = describe_side(model, &outline->inputs, &model->inputs, status, error);
    if (!outcome) outcome = describe_side(model, &outline->outputs, &model->outputs, status, error);
    tf.DeleteStatus(status);
    TB_TRY(outcome);
    const char **signatures = tb_pool_zeros(&model->pool, outline->signature_count + 1, sizeof *signatures);
    if (!signatures) return tb_out_of_memory(error);
    for (size_t i = 0; i < outline->signature_count; i++)
        if (!(signatures[i] = tb_pool_text(&model->pool, outline->signatures[i]))) return tb_out_of_memory(error);
    for (size_t i = 0; i < model->inputs.count; i++) model->inputs.tensors[i].copy_reason = reason;
    *description = (tb_backend_description){.inputs = model->inputs.tensors,
                                            .input_count = model->inputs.count,
                                            .outputs = model->outputs.tensors,
                                            .output_count = model->outputs.count,
                                            .signature = signatures[outline->chosen_signature],
                                            .signatures = signatures,
                                            .signature_count = outline->signature_count,
                                            .alignment = reason ? 0 : tf.alignment,
                                            .stochastic = tb_tf_graph_is_stochastic(&outline->graph)};
    return TB_OK;
}
