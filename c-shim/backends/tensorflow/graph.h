/* An index over a GraphDef. The back end reads the graph before TensorFlow does, because how TensorFlow should be
 * started depends on it. */
#ifndef TB_TF_GRAPH_H
#define TB_TF_GRAPH_H

#include "../pool.h"
#include "tensorbridge_backend.h"

enum { TB_NODE_INPUT = 3 };

/* A node of the top-level graph, or a function of its library. */
typedef struct tb_tf_node {
    tb_bytes name, op, definition;
    bool reached; /* an output needs it */
    bool fed;     /* it is an input, so nothing behind it runs */
} tb_tf_node;

typedef struct tb_tf_graph {
    tb_pool pool; /* for all that is needed only while the model loads */
    tb_bytes definition;
    tb_tf_node *nodes, *functions; /* sorted by name */
    size_t node_count, function_count;
    tb_bytes *ops; /* the distinct operators that the reached nodes and functions use */
    size_t op_count;
} tb_tf_graph;

tb_status tb_tf_graph_index(tb_bytes definition, tb_tf_graph *graph, tb_error *error);

/* Finds the node of "name", "name:1" or "^name", or returns null. `port` may be null. */
tb_tf_node *tb_tf_graph_node(const tb_tf_graph *graph, tb_bytes endpoint, int *port);
/* Extends `reached` from the nodes that have it to all that they need, and fills in `ops`. */
tb_status tb_tf_graph_trace(tb_tf_graph *graph, tb_error *error);
/* Whether a reached operator matches one of the patterns; see tb_bytes_match_any. */
bool tb_tf_graph_runs(const tb_tf_graph *graph, const char *const *patterns);
/* The same for every top-level node, reached or not. */
bool tb_tf_graph_holds(const tb_tf_graph *graph, const char *const *patterns);
/* Whether the reached nodes draw other random numbers in each call. */
bool tb_tf_graph_is_stochastic(const tb_tf_graph *graph);

static inline tb_status tb_tf_damaged(tb_error *error) {
    tb_fail(error, TB_ERROR_FILE, "its graph is truncated or damaged. Copy or export the model again.");
    return TB_ERROR_FILE;
}

#endif
