/* Chooses a SavedModel's graph by its tags, and reads one of its signatures. */
#include "outline.h"

#include <stdlib.h>
#include <string.h>

/* Field numbers of TensorFlow's messages. */
enum { MODEL_META_GRAPH = 2, META_INFO = 1, META_GRAPH = 2, META_SIGNATURE = 5, INFO_TAG = 4 };
enum { META_SAVER = 3, META_OBJECTS = 7, SAVER_RESTORE_OP = 3 };
enum { MAP_KEY = 1, MAP_VALUE = 2, SIGNATURE_INPUT = 1, SIGNATURE_OUTPUT = 2, TENSOR_NAME = 1, TENSOR_SHAPE = 3 };
enum { SHAPE_AXIS = 2, SHAPE_UNKNOWN_RANK = 3, AXIS_SIZE = 1 };

static void append(tb_error *error, const char *before, tb_bytes name, const char *after) {
    const size_t used = strlen(error->message);
    snprintf(error->message + used, sizeof error->message - used, "%s%.*s%s", before, TB_BYTES_TEXT(name), after);
}

static bool list_has(const char *list, tb_bytes item) {
    for (;; list += strcspn(list, ",") + 1) {
        if (tb_bytes_compare((tb_bytes){list, strcspn(list, ",")}, item) == 0) return true;
        if (!strchr(list, ',')) return false;
    }
}

static bool has_tags(tb_bytes meta_graph, const char *wanted) {
    tb_bytes info = tb_wire_bytes(meta_graph, META_INFO), tag;
    size_t missing = 1;
    for (const char *c = wanted; *c; c++) missing += *c == ',';
    for (; tb_wire_next(&info, INFO_TAG, &tag); missing--)
        if (!list_has(wanted, tag)) return false;
    return missing == 0;
}

static tb_status refuse_tags(tb_bytes file, const char *wanted, tb_error *error) {
    tb_fail(error, TB_ERROR_SIGNATURE, "it has no graph with the tags '%.200s'. Choose with --tags among:", wanted);
    for (tb_bytes meta_graph; tb_wire_next(&file, MODEL_META_GRAPH, &meta_graph);) {
        tb_bytes info = tb_wire_bytes(meta_graph, META_INFO), tag;
        for (const char *gap = " "; tb_wire_next(&info, INFO_TAG, &tag); gap = ",") append(error, gap, tag, "");
    }
    return TB_ERROR_SIGNATURE;
}

static tb_status choose_meta_graph(tb_bytes file, const char *tags, tb_bytes *chosen, tb_error *error) {
    const size_t count = tb_wire_count(file, MODEL_META_GRAPH);
    if (!count || !tb_wire_is_whole(file)) return tb_tf_damaged(error);
    for (tb_bytes rest = file; tb_wire_next(&rest, MODEL_META_GRAPH, chosen);)
        if ((!tags && count == 1) || has_tags(*chosen, tags ? tags : "serve"))
            return tb_wire_is_whole(*chosen) ? TB_OK : tb_tf_damaged(error);
    return refuse_tags(file, tags ? tags : "serve", error);
}

static int in_order(const void *a, const void *b) {
    return tb_bytes_compare(*(const tb_bytes *)a, *(const tb_bytes *)b);
}

static tb_status list_signatures(tb_bytes meta_graph, tb_tf_outline *outline, tb_error *error) {
    static const char *const internal[] = {"__saved_model_*", NULL};
    outline->signatures =
        tb_pool_zeros(&outline->graph.pool, tb_wire_count(meta_graph, META_SIGNATURE) + 1, sizeof *outline->signatures);
    if (!outline->signatures) return tb_out_of_memory(error);
    for (tb_bytes entry; tb_wire_next(&meta_graph, META_SIGNATURE, &entry);) {
        const tb_bytes name = tb_wire_bytes(entry, MAP_KEY);
        if (name.size && !tb_bytes_match_any(name, internal)) outline->signatures[outline->signature_count++] = name;
    }
    qsort(outline->signatures, outline->signature_count, sizeof *outline->signatures, in_order);
    if (outline->signature_count) return TB_OK;
    return tb_fail(error, TB_ERROR_SIGNATURE,
                   "it has no signature. Export it again with one: model.export(FOLDER) in Keras, or "
                   "tf.saved_model.save(model, FOLDER, signatures=FUNCTION).");
}

static tb_status choose_signature(const char *asked, tb_tf_outline *outline, tb_error *error) {
    if (!asked && outline->signature_count == 1) return TB_OK;
    const char *wanted = asked ? asked : "serving_default";
    for (; outline->chosen_signature < outline->signature_count; outline->chosen_signature++)
        if (tb_bytes_are(outline->signatures[outline->chosen_signature], wanted)) return TB_OK;
    tb_fail(error, TB_ERROR_SIGNATURE, "it has no signature '%.200s'. Choose with --signature among:", wanted);
    for (size_t i = 0; i < outline->signature_count; i++) append(error, i ? ", '" : " '", outline->signatures[i], "'");
    return TB_ERROR_SIGNATURE;
}

static void read_shape(tb_bytes shape, tb_tf_port *port) {
    port->rank = !shape.data || tb_wire_integer(shape, SHAPE_UNKNOWN_RANK) ? TB_ANY : 0;
    for (tb_bytes axis; port->rank != TB_ANY && tb_wire_next(&shape, SHAPE_AXIS, &axis); port->rank++) {
        const int64_t extent = (int64_t)tb_wire_integer(axis, AXIS_SIZE);
        if (port->rank < TB_MAX_RANK) port->shape[port->rank] = extent < 0 ? TB_ANY : extent;
    }
}

static tb_status read_ports(tb_bytes signature, uint32_t side, tb_tf_outline *outline, tb_error *error) {
    tb_tf_ports *ports = side == SIGNATURE_INPUT ? &outline->inputs : &outline->outputs;
    for (tb_bytes entry; tb_wire_next(&signature, side, &entry);) {
        const tb_bytes tensor = tb_wire_bytes(entry, MAP_VALUE), endpoint = tb_wire_bytes(tensor, TENSOR_NAME);
        tb_tf_port port = {.name = tb_wire_bytes(entry, MAP_KEY)};
        read_shape(tb_wire_bytes(tensor, TENSOR_SHAPE), &port);
        if (endpoint.size) {
            tb_tf_node *node = tb_tf_graph_node(&outline->graph, endpoint, &port.index);
            if (!node) return tb_tf_damaged(error);
            port.node = node->name;
            if (side == SIGNATURE_OUTPUT) node->reached = true;
        }
        TB_TRY(tb_tf_add_port(ports, port, error));
    }
    tb_tf_sort_ports(ports);
    return TB_OK;
}

tb_status tb_tf_outline_saved_model(tb_bytes file, const tb_options *options, tb_tf_outline *outline, tb_error *error) {
    tb_bytes meta_graph, entry, signature = {0};
    TB_TRY(choose_meta_graph(file, options->tags, &meta_graph, error));
    for (tb_bytes info = tb_wire_bytes(meta_graph, META_INFO); tb_wire_next(&info, INFO_TAG, &entry);) {
        if (outline->tag_count == TB_TF_MOST_TAGS) return tb_tf_damaged(error);
        outline->tags[outline->tag_count++] = entry;
    }
    outline->meta_graph = meta_graph;
    outline->restore_op = tb_wire_bytes(tb_wire_bytes(meta_graph, META_SAVER), SAVER_RESTORE_OP);
    outline->has_objects = tb_wire_bytes(meta_graph, META_OBJECTS).size != 0;
    TB_TRY(tb_tf_graph_index(tb_wire_bytes(meta_graph, META_GRAPH), &outline->graph, error));
    TB_TRY(list_signatures(meta_graph, outline, error));
    TB_TRY(choose_signature(options->signature, outline, error));
    while (tb_wire_next(&meta_graph, META_SIGNATURE, &entry))
        if (tb_bytes_compare(tb_wire_bytes(entry, MAP_KEY), outline->signatures[outline->chosen_signature]) == 0)
            signature = tb_wire_bytes(entry, MAP_VALUE);
    TB_TRY(read_ports(signature, SIGNATURE_INPUT, outline, error));
    TB_TRY(read_ports(signature, SIGNATURE_OUTPUT, outline, error));
    return tb_tf_graph_trace(&outline->graph, error);
}
