/* Finishes what TensorFlow's loader leaves undone: variables that it does not restore, and assets that a call reads. */
#include "model.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

const char *const tb_tf_variable_ops[] = {"VarHandleOp", "Variable", "VariableV2", NULL};

/* Adds nodes to the model's graph. A step that is given a null node gives one, so that a failure is looked for once. */
typedef struct editor {
    tb_tf_model *model;
    const tb_tf_outline *outline;
    const char *folder;
    TF_Status *status;
    int added;
    tb_pool pool;
    TF_Operation **assignments; /* with room for one for each node */
    int assignment_count;
} editor;

static TF_Operation *operation_of(editor *e, const tb_tf_node *node) {
    const char *name = node ? tb_pool_text(&e->pool, node->name) : NULL;
    return name ? tf.GraphOperationByName(e->model->graph, name) : NULL;
}

static TF_OperationDescription *begin(editor *e, const char *op, TF_Operation *const *inputs, int count) {
    for (int i = 0; i < count; i++)
        if (!inputs[i]) return NULL;
    char name[32];
    snprintf(name, sizeof name, "tensorbridge/%d", e->added++);
    TF_OperationDescription *node = tf.NewOperation(e->model->graph, op, name);
    for (int i = 0; i < count; i++) tf.AddInput(node, (TF_Output){inputs[i], 0});
    return node;
}

static TF_Operation *finish(const editor *e, TF_OperationDescription *node) {
    return node ? tf.FinishOperation(node, e->status) : NULL;
}

static TF_DataType type_of(const editor *e, TF_Operation *variable) {
    TF_DataType type = TF_FLOAT;
    if (variable) tf.OperationGetAttrType(variable, "dtype", &type, e->status);
    return type;
}

static bool is_resource(TF_Operation *variable) {
    return variable && tf.OperationOutputType((TF_Output){variable, 0}) == TF_RESOURCE;
}

static TF_Operation *add_text(editor *e, tb_bytes text, int rank) {
    TF_Tensor *tensor = tf.AllocateTensor(TF_STRING, &(int64_t){1}, rank, sizeof(TF_TString));
    if (!tensor) return NULL;
    TF_TString_Init(tf.TensorData(tensor));
    TF_TString_AssignView(tf.TensorData(tensor), text.data, text.size);
    TF_OperationDescription *node = begin(e, "Const", NULL, 0);
    tf.SetAttrType(node, "dtype", TF_STRING);
    tf.SetAttrTensor(node, "value", tensor, e->status);
    tf.DeleteTensor(tensor);
    return finish(e, node);
}

static TF_Operation *add_restore(editor *e, const tb_tf_node *variable) {
    char prefix[PATH_MAX + 32];
    snprintf(prefix, sizeof prefix, "%s/variables/variables", e->folder);
    TF_Operation *const inputs[] = {add_text(e, tb_bytes_of(prefix), 0), add_text(e, variable->name, 1),
                                    add_text(e, tb_bytes_of(""), 1)};
    TF_OperationDescription *node = begin(e, "RestoreV2", inputs, 3);
    if (node) tf.SetAttrTypeList(node, "dtypes", (TF_DataType[]){type_of(e, operation_of(e, variable))}, 1);
    return finish(e, node);
}

static TF_Operation *add_read(editor *e, TF_Operation *variable) {
    TF_OperationDescription *node = begin(e, "ReadVariableOp", &variable, 1);
    if (node) tf.SetAttrType(node, "dtype", type_of(e, variable));
    return finish(e, node);
}

static tb_status failure_of(const editor *e, tb_error *error) {
    return tf.GetCode(e->status) == TF_OK ? tb_out_of_memory(error) : tb_tf_explain_load(e->status, error);
}

static tb_status add_assignment(editor *e, const tb_tf_node *node, TF_Operation *value, tb_error *error) {
    TF_Operation *const inputs[] = {operation_of(e, node), value};
    TF_Operation *added = finish(e, begin(e, is_resource(inputs[0]) ? "AssignVariableOp" : "Assign", inputs, 2));
    e->assignments[e->assignment_count++] = added;
    return added ? TB_OK : failure_of(e, error);
}

static const tb_tf_node *input_of(const tb_tf_graph *graph, const tb_tf_node *node, int place) {
    tb_bytes rest = node->definition, input;
    while (tb_wire_next(&rest, TB_NODE_INPUT, &input))
        if (place-- == 0) return tb_tf_graph_node(graph, input, NULL);
    return NULL;
}

/* The variable that some node sets to `source`, or to what it reads from `source`. */
static const tb_tf_node *variable_set_from(const tb_tf_graph *graph, const tb_tf_node *source) {
    for (const tb_tf_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        const tb_tf_node *value = tb_bytes_are(node->op, "AssignVariableOp") ? input_of(graph, node, 1) : NULL;
        if (value && (tb_bytes_are(value->op, "ReadVariableOp") ? input_of(graph, value, 0) : value) == source)
            return input_of(graph, node, 0);
    }
    return NULL;
}

static bool call_assigns(const tb_tf_graph *graph, const tb_tf_node *variable) {
    static const char *const assigning[] = {"Assign", "AssignVariableOp", NULL};
    for (const tb_tf_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++)
        if (node->reached && tb_bytes_match_any(node->op, assigning) && input_of(graph, node, 0) == variable)
            return true;
    return false;
}

static tb_status refuse_variable(tb_bytes name, tb_error *error) {
    return tb_fail(error, TB_ERROR_FILE,
                   "its variable '%.*s' has no saved value. Export the model again, with a saver of all its variables.",
                   TB_BYTES_TEXT(name));
}

static tb_status plan_value(editor *e, const tb_tf_node *variable, tb_error *error) {
    const tb_tf_graph *graph = &e->outline->graph;
    if (call_assigns(graph, variable) && e->outline->restore_op.size) return TB_OK;
    /* With no saver, Python looks for each variable under its own name. */
    if (!e->outline->restore_op.size) return add_assignment(e, variable, add_restore(e, variable), error);
    /* Keras 3 has the saver fill a twin of each weight. In TensorFlow 1, such a twin is a moving average. */
    const tb_tf_node *twin = e->outline->has_objects ? variable_set_from(graph, variable) : NULL;
    if (!twin) return refuse_variable(variable->name, error);
    return add_assignment(e, variable, add_read(e, operation_of(e, twin)), error);
}

/* Lists the variables that a call reads and the saver does not touch. In most models there are none. */
static tb_status list_unsaved(const tb_tf_outline *outline, const tb_tf_node **found, int *count, tb_error *error) {
    tb_tf_graph restored = {0};
    tb_status status = tb_tf_graph_index(outline->graph.definition, &restored, error);
    tb_tf_node *restore =
        !status && outline->restore_op.size ? tb_tf_graph_node(&restored, outline->restore_op, NULL) : NULL;
    if (restore) restore->reached = true;
    if (!status) status = tb_tf_graph_trace(&restored, error);
    for (size_t i = 0; !status && i < restored.node_count; i++) {
        const tb_tf_node *node = &outline->graph.nodes[i];
        if (node->reached && !restored.nodes[i].reached && tb_bytes_match_any(node->op, tb_tf_variable_ops))
            found[(*count)++] = node;
    }
    tb_pool_free(restored.pool);
    return status;
}

/* The model's own initialiser may have given some of them a value. */
static tb_status plan_values(editor *e, const tb_tf_node **variables, int count, tb_error *error) {
    TF_Output *questions = tb_pool_zeros(&e->pool, (size_t)count, sizeof *questions);
    TF_Tensor **answers = tb_pool_zeros(&e->pool, (size_t)count, sizeof *answers);
    if (!questions || !answers) return tb_out_of_memory(error);
    for (int i = 0; i < count; i++) {
        TF_Operation *variable = operation_of(e, variables[i]);
        const char *op = is_resource(variable) ? "VarIsInitializedOp" : "IsVariableInitialized";
        if (!(questions[i].oper = finish(e, begin(e, op, &variable, 1)))) return failure_of(e, error);
    }
    tf.SessionRun(e->model->session, NULL, NULL, NULL, 0, questions, answers, count, NULL, 0, NULL, e->status);
    tb_status status = tf.GetCode(e->status) == TF_OK ? TB_OK : failure_of(e, error);
    for (int i = 0; i < count; i++) {
        if (!status && !*(const bool *)tf.TensorData(answers[i])) status = plan_value(e, variables[i], error);
        tf.DeleteTensor(answers[i]);
    }
    return status;
}

/* A file in memory with the asset's content, or -1. */
static int copy_of_asset(const char *folder, tb_bytes name) {
    char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%s/assets/%.*s", folder, (int)name.size, name.data);
    const int file = open(path, O_RDONLY | O_CLOEXEC), copy = file < 0 ? -1 : memfd_create("asset", MFD_CLOEXEC);
    ssize_t sent = -1;
    while (copy >= 0 && (sent = sendfile(copy, file, NULL, 1 << 30)) > 0) continue;
    if (file >= 0) close(file);
    if (copy >= 0 && sent < 0) close(copy);
    return sent < 0 ? -1 : copy;
}

/* A variable holds each asset's path. Those that a call reads are pointed to a copy. */
static tb_status plan_assets(editor *e, tb_error *error) {
    enum { META_ASSET = 6, ASSET_TENSOR = 1, ASSET_FILE = 2, TENSOR_NAME = 1 };
    const tb_tf_graph *graph = &e->outline->graph;
    tb_tf_model *model = e->model;
    model->assets =
        tb_pool_zeros(&model->pool, tb_wire_count(e->outline->meta_graph, META_ASSET) + 1, sizeof *model->assets);
    if (!model->assets) return tb_out_of_memory(error);
    for (tb_bytes rest = e->outline->meta_graph, asset; tb_wire_next(&rest, META_ASSET, &asset);) {
        const tb_bytes name = tb_wire_bytes(asset, ASSET_FILE);
        const tb_bytes tensor = tb_wire_bytes(tb_wire_bytes(asset, ASSET_TENSOR), TENSOR_NAME);
        const tb_tf_node *path = tensor.size && name.size ? tb_tf_graph_node(graph, tensor, NULL) : NULL;
        const tb_tf_node *variable = path ? variable_set_from(graph, path) : NULL;
        if (!variable || !variable->reached) continue;
        if ((size_t)e->assignment_count == graph->node_count) return tb_tf_damaged(error);
        const int copy = copy_of_asset(e->folder, name);
        if (copy < 0)
            return tb_fail(error, TB_ERROR_FILE, "its file assets/%.*s cannot be read. Copy the model's whole folder.",
                           TB_BYTES_TEXT(name));
        model->assets[model->asset_count++] = copy;
        char alias[32];
        snprintf(alias, sizeof alias, "/proc/self/fd/%d", copy);
        TB_TRY(add_assignment(e, variable, add_text(e, tb_bytes_of(alias), 0), error));
    }
    return TB_OK;
}

static tb_status assign(const editor *e, tb_error *error) {
    tf.SessionRun(e->model->session, NULL, NULL, NULL, 0, NULL, NULL, 0, (const TF_Operation *const *)e->assignments,
                  e->assignment_count, NULL, e->status);
    if (tf.GetCode(e->status) == TF_OK) return TB_OK;
    const char *key = strstr(tf.Message(e->status), "Key "),
               *end = key ? strstr(key, " not found in checkpoint") : NULL;
    if (!end) return failure_of(e, error);
    key += strlen("Key ");
    return refuse_variable((tb_bytes){key, (size_t)(end - key)}, error);
}

tb_status tb_tf_complete_variables(const char *folder, const tb_tf_outline *outline, tb_tf_model *model,
                                   TF_Status *status, tb_error *error) {
    const size_t room = outline->graph.node_count;
    editor e = {model, outline, folder, status, 0, NULL, NULL, 0};
    e.assignments = tb_pool_zeros(&e.pool, room, sizeof *e.assignments);
    const tb_tf_node **unsaved = tb_pool_zeros(&e.pool, room, sizeof *unsaved);
    int count = 0;
    tb_status outcome =
        e.assignments && unsaved ? list_unsaved(outline, unsaved, &count, error) : tb_out_of_memory(error);
    if (!outcome && count) outcome = plan_values(&e, unsaved, count, error);
    if (!outcome) outcome = plan_assets(&e, error);
    if (!outcome && e.assignment_count) outcome = assign(&e, error);
    tb_pool_free(e.pool);
    return outcome;
}
