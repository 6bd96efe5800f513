#include "outline.h"

#include <stdlib.h>

void tb_tf_outline_free(tb_tf_outline *outline) {
    tb_pool_free(outline->graph.pool);
}

tb_status tb_tf_add_port(tb_tf_ports *ports, tb_tf_port port, tb_error *error) {
    if (ports->count == TB_MAX_TENSORS)
        return tb_fail(error, TB_ERROR_SIGNATURE,
                       "it has over %d inputs or outputs, which is the limit. Stack them into fewer tensors.",
                       TB_MAX_TENSORS);
    ports->items[ports->count++] = port;
    return TB_OK;
}

static size_t digits_at(tb_bytes name, size_t start) {
    size_t end = start;
    while (end < name.size && name.data[end] >= '0' && name.data[end] <= '9') end++;
    return end - start;
}

static int in_natural_order(const void *left, const void *right) {
    const tb_bytes a = ((const tb_tf_port *)left)->name, b = ((const tb_tf_port *)right)->name;
    size_t at = 0;
    while (at < a.size && at < b.size && a.data[at] == b.data[at]) at++;
    while (at > 0 && a.data[at - 1] >= '0' && a.data[at - 1] <= '9') at--;
    const size_t a_digits = digits_at(a, at), b_digits = digits_at(b, at);
    if (a_digits && b_digits && a_digits != b_digits) return a_digits < b_digits ? -1 : 1;
    return tb_bytes_compare(a, b);
}

void tb_tf_sort_ports(tb_tf_ports *ports) {
    qsort(ports->items, ports->count, sizeof *ports->items, in_natural_order);
}
