#include "graph.h"

#include <stdlib.h>

/* Field numbers of TensorFlow's messages. */
enum { GRAPH_NODE = 1, GRAPH_LIBRARY = 2, LIBRARY_FUNCTION = 1, FUNCTION_SIGNATURE = 1, FUNCTION_NODE = 3 };
enum {
    NAME = 1,
    NODE_OP = 2,
    NODE_ATTRIBUTE = 5,
    MAP_VALUE = 2,
    VALUE_LIST = 1,
    VALUE_FUNCTION = 10,
    LIST_FUNCTION = 9
};
enum { MOST_NODES = 4 << 20, MOST_OPS = 4096 };

static int by_name(const void *a, const void *b) {
    return tb_bytes_compare(((const tb_tf_node *)a)->name, ((const tb_tf_node *)b)->name);
}

static tb_tf_node *find(tb_tf_node *sorted, size_t count, tb_bytes name) {
    return bsearch(&(tb_tf_node){.name = name}, sorted, count, sizeof *sorted, by_name);
}

tb_status tb_tf_graph_index(tb_bytes definition, tb_tf_graph *graph, tb_error *error) {
    tb_bytes library = tb_wire_bytes(definition, GRAPH_LIBRARY), next;
    const size_t nodes = tb_wire_count(definition, GRAPH_NODE), functions = tb_wire_count(library, LIBRARY_FUNCTION);
    if (!nodes || !tb_wire_is_whole(definition) || !tb_wire_is_whole(library)) return tb_tf_damaged(error);
    if (nodes + functions > MOST_NODES)
        return tb_fail(error, TB_ERROR_FILE, "its graph has over %d nodes, which is the limit", MOST_NODES);
    graph->definition = definition;
    graph->nodes = tb_pool_zeros(&graph->pool, nodes + functions, sizeof *graph->nodes);
    graph->ops = tb_pool_zeros(&graph->pool, MOST_OPS, sizeof *graph->ops);
    if (!graph->nodes || !graph->ops) return tb_out_of_memory(error);
    graph->functions = graph->nodes + nodes;
    while (tb_wire_next(&definition, GRAPH_NODE, &next)) {
        const tb_tf_node node = {tb_wire_bytes(next, NAME), tb_wire_bytes(next, NODE_OP), next, false, false};
        if (!node.name.size || !node.op.size || !tb_wire_is_whole(next)) return tb_tf_damaged(error);
        graph->nodes[graph->node_count++] = node;
    }
    while (tb_wire_next(&library, LIBRARY_FUNCTION, &next))
        graph->functions[graph->function_count++] =
            (tb_tf_node){.name = tb_wire_bytes(tb_wire_bytes(next, FUNCTION_SIGNATURE), NAME), .definition = next};
    qsort(graph->nodes, nodes, sizeof *graph->nodes, by_name);
    qsort(graph->functions, functions, sizeof *graph->nodes, by_name);
    return TB_OK;
}

tb_tf_node *tb_tf_graph_node(const tb_tf_graph *graph, tb_bytes endpoint, int *port) {
    if (endpoint.size && endpoint.data[0] == '^') endpoint = (tb_bytes){endpoint.data + 1, endpoint.size - 1};
    size_t colon = 0;
    while (colon < endpoint.size && endpoint.data[colon] != ':') colon++;
    int number = 0;
    for (size_t i = colon + 1; i < endpoint.size; i++) {
        if (endpoint.data[i] < '0' || endpoint.data[i] > '9' || number > 99999) return NULL;
        number = 10 * number + (endpoint.data[i] - '0');
    }
    if (port) *port = number;
    return find(graph->nodes, graph->node_count, (tb_bytes){endpoint.data, colon});
}

typedef struct trace {
    tb_tf_graph *graph;
    tb_tf_node **pending;
    size_t pending_count;
    bool too_many_ops;
} trace;

static void reach(trace *t, tb_tf_node *node) {
    if (!node || node->reached) return;
    node->reached = true;
    t->pending[t->pending_count++] = node;
}

static tb_tf_node *function_named(const trace *t, tb_bytes name) {
    return find(t->graph->functions, t->graph->function_count, name);
}

static void note_op(trace *t, tb_bytes op) {
    tb_tf_graph *graph = t->graph;
    for (size_t i = 0; i < graph->op_count; i++)
        if (tb_bytes_compare(graph->ops[i], op) == 0) return;
    if (graph->op_count == MOST_OPS)
        t->too_many_ops = true;
    else
        graph->ops[graph->op_count++] = op;
}

/* Notes a node's operator, and reaches the functions that it calls. */
static void visit(trace *t, tb_bytes node) {
    const tb_bytes op = tb_wire_bytes(node, NODE_OP);
    if (function_named(t, op))
        reach(t, function_named(t, op));
    else if (op.size)
        note_op(t, op);
    for (tb_bytes attribute; tb_wire_next(&node, NODE_ATTRIBUTE, &attribute);) {
        const tb_bytes value = tb_wire_bytes(attribute, MAP_VALUE);
        tb_bytes function = tb_wire_bytes(value, VALUE_FUNCTION), list = tb_wire_bytes(value, VALUE_LIST);
        if (function.data) reach(t, function_named(t, tb_wire_bytes(function, NAME)));
        while (tb_wire_next(&list, LIST_FUNCTION, &function))
            reach(t, function_named(t, tb_wire_bytes(function, NAME)));
    }
}

tb_status tb_tf_graph_trace(tb_tf_graph *graph, tb_error *error) {
    trace t = {graph, tb_pool_zeros(&graph->pool, graph->node_count + graph->function_count, sizeof *t.pending), 0,
               false};
    if (!t.pending) return tb_out_of_memory(error);
    for (size_t i = 0; i < graph->node_count; i++)
        if (graph->nodes[i].reached) t.pending[t.pending_count++] = &graph->nodes[i];
    while (t.pending_count && !t.too_many_ops) {
        const tb_tf_node *node = t.pending[--t.pending_count];
        tb_bytes rest = node->definition, next;
        if (node >= graph->functions) {
            while (tb_wire_next(&rest, FUNCTION_NODE, &next)) visit(&t, next);
        } else if (!node->fed) {
            visit(&t, rest);
            while (tb_wire_next(&rest, TB_NODE_INPUT, &next)) reach(&t, tb_tf_graph_node(graph, next, NULL));
        }
    }
    return t.too_many_ops ? tb_tf_damaged(error) : TB_OK;
}

bool tb_tf_graph_runs(const tb_tf_graph *graph, const char *const *patterns) {
    for (size_t i = 0; i < graph->op_count; i++)
        if (tb_bytes_match_any(graph->ops[i], patterns)) return true;
    return false;
}

bool tb_tf_graph_holds(const tb_tf_graph *graph, const char *const *patterns) {
    for (size_t i = 0; i < graph->node_count; i++)
        if (tb_bytes_match_any(graph->nodes[i].op, patterns)) return true;
    return false;
}

bool tb_tf_graph_is_stochastic(const tb_tf_graph *graph) {
    static const char *const drawing[] = {
        "Random*",         "TruncatedNormal",   "ParameterizedTruncatedNormal", "Multinomial",      "Rng*",
        "StatefulRandom*", "StatefulStandard*", "StatefulTruncated*",           "StatefulUniform*", NULL};
    /* These are functions of a seed, which Keras 3 keeps in a variable and advances. */
    static const char *const seeded[] = {"StatelessRandom*",     "StatelessTruncated*", "StatelessParameterized*",
                                         "StatelessMultinomial", "StatelessShuffle",    NULL};
    static const char *const advancing[] = {"Assign*", NULL};
    return tb_tf_graph_runs(graph, drawing) || (tb_tf_graph_runs(graph, seeded) && tb_tf_graph_runs(graph, advancing));
}
