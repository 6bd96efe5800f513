/* What a model can compute: predict, and a plan's derivatives. Made at the load. */
#ifndef TB_ENTRIES_H
#define TB_ENTRIES_H

#include "model/fields.h"

/* A tensor that the back end takes or gives. */
typedef struct tb_port {
    tb_role role;
    size_t variable; /* of a Jacobian, the input */
    size_t output;   /* of a Jacobian, the output's variable */
    const tb_backend_tensor *tensor;
} tb_port;

struct tb_entry_point {
    void *instance; /* null if the model lacks this entry */
    tb_backend_description description;
    tb_port *ports; /* in the order of a tb_backend_call, inputs first */
    size_t input_count, port_count;
};

tb_status tb_open_entries(tb_loaded *model);
void tb_free_entries(tb_loaded *model);
/* Fails, with the command that would serve, unless the model has the entry. */
tb_status tb_require_entry(const tb_loaded *model, tb_entry entry, const char *asked);
const char *tb_entry_name(tb_entry entry);

#endif
