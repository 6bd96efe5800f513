#include "reader.h"

static void fail_as(tbp_reader *in, const char *fault, int kind) {
    if (in->fault) return;
    in->fault = fault;
    in->fault_kind = kind;
}

void tbp_fail(tbp_reader *in, const char *fault) {
    fail_as(in, fault, TBP_DAMAGED);
}

tb_status tbp_damaged(tb_error *error, const char *cause) {
    return tb_fail(error, TB_ERROR_FILE, "the plan is damaged: %s. Make it again with `tensorbridge compile`.", cause);
}

tb_status tbp_status_of(const tbp_reader *in, tb_error *error) {
    if (!in->fault) return TB_OK;
    if (in->fault_kind == TBP_NO_MEMORY) return tb_out_of_memory(error);
    if (in->fault_kind == TBP_DAMAGED) return tbp_damaged(error, in->fault);
    return tb_fail(error, TB_ERROR_FILE,
                   "the plan has %s that this library does not know. Upgrade tensorbridge, or compile the model again "
                   "with this version.",
                   in->fault);
}

const unsigned char *tbp_take(tbp_reader *in, uint64_t bytes) {
    if (bytes > (uint64_t)(in->end - in->at)) tbp_fail(in, "a part of it runs past the end");
    if (in->fault) return NULL;
    in->at += bytes;
    return in->at - bytes;
}

static void read_into(tbp_reader *in, void *to, size_t bytes) {
    const unsigned char *from = tbp_take(in, bytes);
    if (from) memcpy(to, from, bytes);
}

int64_t tbp_read_int64(tbp_reader *in) {
    int64_t value = 0;
    read_into(in, &value, sizeof value);
    return value;
}

uint32_t tbp_read_below(tbp_reader *in, uint64_t limit) {
    uint32_t value = 0;
    read_into(in, &value, sizeof value);
    if (value >= limit) tbp_fail(in, "a count, code or index is out of range");
    return in->fault ? 0 : value;
}

uint32_t tbp_read_code(tbp_reader *in, uint32_t count, const char *what) {
    const uint32_t code = tbp_read_below(in, in->plan->version == 1 ? count : UINT64_MAX);
    if (code >= count) fail_as(in, what, TBP_UNKNOWN_CODE);
    return in->fault ? 0 : code;
}

int32_t tbp_read_dtype(tbp_reader *in) {
    const int32_t dtype = (int32_t)tbp_read_code(in, TB_BOOL + 1, "a type");
    if (dtype == TB_UNKNOWN_DTYPE) tbp_fail(in, "a tensor has no type");
    return dtype;
}

uint32_t tbp_read_optional(tbp_reader *in, uint32_t limit) {
    return tbp_read_below(in, (uint64_t)limit + 1) - 1;
}

uint32_t tbp_read_count(tbp_reader *in, size_t least_bytes) {
    return tbp_read_below(in, (uint64_t)(in->end - in->at) / least_bytes + 1);
}

void *tbp_reserve(tbp_reader *in, size_t count, size_t size) {
    void *memory = in->fault ? NULL : tbp_allocate(&in->plan->allocations, count, size);
    if (!memory) fail_as(in, "", TBP_NO_MEMORY);
    return memory;
}

uint32_t *tbp_read_indices(tbp_reader *in, uint32_t count, uint32_t limit) {
    uint32_t *indices = tbp_reserve(in, count, sizeof *indices);
    for (uint32_t i = 0; i < count && !in->fault; i++) indices[i] = tbp_read_below(in, limit);
    return indices;
}

const char *tbp_read_text(tbp_reader *in) {
    const uint32_t length = tbp_read_count(in, 1);
    char *text = length ? tbp_reserve(in, (size_t)length + 1, 1) : NULL;
    if (!text) return "";
    read_into(in, text, length);
    if (strlen(text) != length) tbp_fail(in, "a name holds a null character");
    return text;
}
