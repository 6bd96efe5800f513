/* Finds the inputs and outputs of a frozen graph, which has no signature. */
#include "outline.h"

static const char *const placeholders[] = {"Placeholder", "PlaceholderV2", NULL};
static const char *const never_outputs[] = {"Const",    "NoOp",    "Placeholder*", "Assert",        "Save*",
                                            "Restore*", "Assign*", "MergeSummary", "ScalarSummary", "HistogramSummary",
                                            NULL};

typedef struct node_facts {
    bool consumed, varies;
} node_facts;

/* Marks what is consumed, and what depends on a placeholder. */
static tb_status find_facts(tb_tf_graph *graph, node_facts *facts, tb_error *error) {
    /* The consumers of each node, as linked lists of edges numbered from 1. */
    typedef struct edge {
        size_t consumer, next;
    } edge;
    size_t edge_count = 0, pending_count = 0;
    for (size_t i = 0; i < graph->node_count; i++)
        edge_count += tb_wire_count(graph->nodes[i].definition, TB_NODE_INPUT);
    edge *edges = tb_pool_zeros(&graph->pool, edge_count + 1, sizeof *edges);
    size_t *first = tb_pool_zeros(&graph->pool, 2 * graph->node_count, sizeof *first);
    if (!facts || !edges || !first) return tb_out_of_memory(error);
    size_t *pending = first + graph->node_count;
    for (size_t i = 0; i < graph->node_count; i++) {
        for (tb_bytes rest = graph->nodes[i].definition, input; tb_wire_next(&rest, TB_NODE_INPUT, &input);) {
            const tb_tf_node *source = tb_tf_graph_node(graph, input, NULL);
            if (!source) continue;
            const size_t from = (size_t)(source - graph->nodes);
            facts[from].consumed = true;
            edges[edge_count] = (edge){i, first[from]};
            first[from] = edge_count--;
        }
        facts[i].varies = graph->nodes[i].fed;
        if (facts[i].varies) pending[pending_count++] = i;
    }
    while (pending_count)
        for (size_t at = first[pending[--pending_count]]; at; at = edges[at].next)
            if (!facts[edges[at].consumer].varies) {
                facts[edges[at].consumer].varies = true;
                pending[pending_count++] = edges[at].consumer;
            }
    return TB_OK;
}

static tb_status add_node(tb_tf_ports *ports, tb_bytes name, tb_tf_node *node, int index, tb_error *error) {
    node->reached = true;
    return tb_tf_add_port(ports, (tb_tf_port){.name = name, .node = node->name, .index = index, .rank = TB_ANY}, error);
}

/* Results that nothing consumes. What is left of training or saving does not depend on an input. */
static tb_status discover_outputs(tb_tf_outline *outline, tb_error *error) {
    tb_tf_graph *graph = &outline->graph;
    node_facts *facts = tb_pool_zeros(&graph->pool, graph->node_count, sizeof *facts);
    TB_TRY(find_facts(graph, facts, error));
    const bool has_inputs = tb_tf_graph_holds(graph, placeholders);
    for (size_t i = 0; i < graph->node_count; i++) {
        tb_tf_node *node = &graph->nodes[i];
        if (!facts[i].consumed && (facts[i].varies || !has_inputs) && !tb_bytes_match_any(node->op, never_outputs))
            TB_TRY(add_node(&outline->outputs, node->name, node, 0, error));
    }
    tb_tf_sort_ports(&outline->outputs);
    return TB_OK;
}

/* Any node can be an output when it is named. */
static bool names_nodes(const tb_tf_graph *graph, const tb_options *options) {
    for (size_t i = 0; options->outputs && i < options->output_count; i++)
        if (!tb_tf_graph_node(graph, tb_bytes_of(options->outputs[i].name), NULL)) return false;
    return options->outputs != NULL;
}

static tb_status find_outputs(const tb_options *options, tb_tf_outline *outline, tb_error *error) {
    if (!names_nodes(&outline->graph, options)) return discover_outputs(outline, error);
    for (size_t i = 0; i < options->output_count; i++) {
        const tb_bytes name = tb_bytes_of(options->outputs[i].name);
        int index = 0;
        tb_tf_node *node = tb_tf_graph_node(&outline->graph, name, &index);
        TB_TRY(add_node(&outline->outputs, name, node, index, error));
    }
    return TB_OK;
}

tb_status tb_tf_outline_frozen_graph(tb_bytes file, const tb_options *options, tb_tf_outline *outline,
                                     tb_error *error) {
    tb_tf_graph *graph = &outline->graph;
    if (options->signature || options->tags)
        return tb_fail(
            error, TB_ERROR_ARGUMENT,
            "the option '%s' does not apply to a frozen graph. Leave it out, and choose nodes with --output.",
            options->signature ? "signature" : "tags");
    TB_TRY(tb_tf_graph_index(file, graph, error));
    for (size_t i = 0; i < graph->node_count; i++)
        graph->nodes[i].fed = tb_bytes_match_any(graph->nodes[i].op, placeholders);
    /* A placeholder with a default is an input only for a caller that names it. */
    for (size_t i = 0; options->inputs && i < options->input_count; i++) {
        tb_tf_node *node = tb_tf_graph_node(graph, tb_bytes_of(options->inputs[i].name), NULL);
        if (node && tb_bytes_are(node->op, "PlaceholderWithDefault")) node->fed = true;
    }
    TB_TRY(find_outputs(options, outline, error));
    TB_TRY(tb_tf_graph_trace(graph, error));
    for (size_t i = 0; i < graph->node_count; i++) {
        tb_tf_node *node = &graph->nodes[i];
        if (node->fed && node->reached) TB_TRY(add_node(&outline->inputs, node->name, node, 0, error));
    }
    tb_tf_sort_ports(&outline->inputs);
    return TB_OK;
}
