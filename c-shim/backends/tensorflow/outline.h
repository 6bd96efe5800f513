/* What a model file says of itself, read without TensorFlow. Everything here points into the file's bytes. */
#ifndef TB_TF_OUTLINE_H
#define TB_TF_OUTLINE_H

#include "graph.h"

enum { TB_TF_MOST_TAGS = 16 };

typedef struct tb_tf_port {
    tb_bytes name;
    tb_bytes node; /* absent for a sparse or ragged tensor */
    int index;
    int32_t rank; /* as the signature declares it, or TB_ANY; it may be over the limit */
    int64_t shape[TB_MAX_RANK];
} tb_tf_port;

typedef struct tb_tf_ports {
    tb_tf_port items[TB_MAX_TENSORS];
    size_t count;
} tb_tf_ports;

typedef struct tb_tf_outline {
    tb_tf_graph graph;
    tb_tf_ports inputs, outputs;
    tb_bytes tags[TB_TF_MOST_TAGS];
    size_t tag_count;
    tb_bytes *signatures;
    size_t signature_count, chosen_signature;
    tb_bytes meta_graph, restore_op; /* of a SavedModel; one with no saver has no restore_op */
    bool has_objects;                /* TensorFlow 2 saved it */
} tb_tf_outline;

/* `outline` is zeroed on entry, and is to be freed after a failure too. */
tb_status tb_tf_outline_saved_model(tb_bytes file, const tb_options *options, tb_tf_outline *outline, tb_error *error);
tb_status tb_tf_outline_frozen_graph(tb_bytes file, const tb_options *options, tb_tf_outline *outline, tb_error *error);
void tb_tf_outline_free(tb_tf_outline *outline);

tb_status tb_tf_add_port(tb_tf_ports *ports, tb_tf_port port, tb_error *error);
/* Sorts by name, with numbers in numeric order: a signature's own order is arbitrary. */
void tb_tf_sort_ports(tb_tf_ports *ports);

#endif
