/* Turns TensorFlow's failures into a cause and a remedy. */
#include "../operator_libraries.h"
#include "model.h"

#include <string.h>

#define GET_NEWEST "For a model from a newer TensorFlow or JAX, run 'tensorbridge setup tensorflow --newest'."

/* Quotes the first cause and its node, without the chain of calls and the build's details that follow. */
static tb_status quote(const TF_Status *status, tb_error *error, tb_status kind, const char *summary) {
    const char *text = tf.Message(status), *first = strstr(text, "(0) "), *node = strstr(text, "{{node ");
    if (tf.GetCode(status) == TF_RESOURCE_EXHAUSTED) return tb_out_of_memory(error);
    if (first && strstr(text, "root error(s) found")) text = first + strlen("(0) ");
    if (strncmp(text, "{{", 2) == 0 && strstr(text, "}} ")) text = strstr(text, "}} ") + strlen("}} ");
    size_t length = strlen(text);
    for (const char *const *end = (const char *const[]){"\n", " in binary running on", " used by {{", NULL}; *end;
         end++)
        if (strstr(text, *end) && (size_t)(strstr(text, *end) - text) < length)
            length = (size_t)(strstr(text, *end) - text);
    node = node ? node + strlen("{{node ") : "";
    return tb_fail(error, kind, "%s TensorFlow %s said: %.*s%s%.*s%s", summary, tf.Version(), (int)length, text,
                   *node ? " (node '" : "", (int)strcspn(node, "}"), node, *node ? "')" : "");
}

static bool says(const TF_Status *status, const char *const *phrases) {
    for (; *phrases; phrases++)
        if (strstr(tf.Message(status), *phrases)) return true;
    return false;
}

static const char *const too_new[] = {"not supported by this build", "Cannot deserialize computation",
                                      "GraphDef min consumer", NULL};
static const char *const lacking[] = {"not registered", "No OpKernel", "No registered", NULL};

tb_status tb_tf_explain_load(const TF_Status *status, tb_error *error) {
    static const char *const checkpoint[] = {"variables", "Restore", "less bytes", "sstable", "hecksum", NULL};
    const char *summary = "TensorFlow cannot read it. Copy or export it again.";
    if (says(status, too_new))
        summary = "this TensorFlow is too old for it. " GET_NEWEST;
    else if (says(status, lacking))
        summary = "it uses an operator that this TensorFlow lacks. " TB_NAME_THE_LIBRARY " " GET_NEWEST;
    else if (says(status, checkpoint))
        summary = "its variables are missing or damaged. Copy the model's whole folder again.";
    return quote(status, error, TB_ERROR_FILE, summary);
}

tb_status tb_tf_explain_run(const TF_Status *status, tb_error *error) {
    const char *summary = "the model failed on these inputs.";
    if (says(status, too_new))
        summary = "this TensorFlow is too old for the model. " GET_NEWEST;
    else if (says(status, lacking))
        summary = "the model uses an operator that this TensorFlow lacks for that type. " GET_NEWEST;
    return quote(status, error, TB_ERROR_RUN, summary);
}

tb_status tb_tf_require_operators(const tb_tf_graph *graph, TF_Status *status, tb_error *error) {
    char missing[800] = "";
    for (size_t i = 0; i < graph->op_count; i++) {
        char op[256];
        snprintf(op, sizeof op, "%.*s", TB_BYTES_TEXT(graph->ops[i]));
        tf.OpIsStateful(op, status);
        const size_t used = strlen(missing);
        if (tf.GetCode(status) != TF_OK) snprintf(missing + used, sizeof missing - used, "%s%s", used ? ", " : "", op);
    }
    if (!*missing) return TB_OK;
    return tb_fail(error, TB_ERROR_FILE, "TensorFlow %s lacks the operator%s %s. " TB_NAME_THE_LIBRARY " " GET_NEWEST,
                   tf.Version(), strchr(missing, ',') ? "s" : "", missing);
}
