/* Parses a file. Every index is checked here; what the numbers mean together is for check_plan.c and bounds.c. */
#include "plan.h"

#include <string.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "The native engine needs a little-endian processor."
#endif

#define CHECKED_FROM 16

/* After the first fault, every read gives 0 and every list is empty. */
typedef struct reader {
    const unsigned char *at, *end;
    tbn_plan *plan;
    const char *fault;
} reader;

static const char NO_MEMORY[] = "";

static void fail(reader *in, const char *fault) {
    if (!in->fault) in->fault = fault;
}

static const unsigned char *take(reader *in, uint64_t bytes) {
    if (bytes > (uint64_t)(in->end - in->at)) fail(in, "an entry runs past the end");
    if (in->fault) return NULL;
    in->at += bytes;
    return in->at - bytes;
}

static void read_into(reader *in, void *to, size_t bytes) {
    const unsigned char *from = take(in, bytes);
    if (from) memcpy(to, from, bytes);
}

static uint32_t read_below(reader *in, uint64_t limit) {
    uint32_t value = 0;
    read_into(in, &value, sizeof value);
    if (value >= limit) fail(in, "a count, code or index is out of range");
    return in->fault ? 0 : value;
}

static uint32_t read_size(reader *in) {
    return read_below(in, in->plan->size_count);
}

static void *allocate(reader *in, size_t count, size_t size) {
    void *memory = in->fault ? NULL : tbn_allocate(&in->plan->allocations, count, size);
    if (!memory) fail(in, NO_MEMORY);
    return memory;
}

/* An entry takes at least `least_bytes` of the file, which bounds what a false count can allocate. */
static void *start_list(reader *in, uint32_t *count, size_t least_bytes, size_t size) {
    *count = read_below(in, (uint64_t)(in->end - in->at) / least_bytes + 1);
    return allocate(in, *count, size);
}

static const uint32_t *read_indices(reader *in, uint32_t count, uint32_t limit) {
    uint32_t *indices = allocate(in, count, sizeof *indices);
    for (uint32_t i = 0; i < count && !in->fault; i++) indices[i] = read_below(in, limit);
    return indices;
}

static const char *read_text(reader *in) {
    uint32_t length;
    char *text = start_list(in, &length, 1, 2); /* twice the length, for the terminator */
    if (length == 0) return "";
    if (text) read_into(in, text, length);
    if (text && strlen(text) != length) fail(in, "a name holds a null character");
    return text;
}

static void read_sizes(reader *in) {
    tbn_plan *plan = in->plan;
    plan->sizes = start_list(in, &plan->size_count, 8, sizeof(tbn_size));
    plan->fixed = allocate(in, plan->size_count, sizeof(int64_t));
    for (uint32_t i = 0; i < plan->size_count && !in->fault; i++) {
        tbn_size *size = &plan->sizes[i];
        size->kind = read_below(in, TBN_SIZE_KIND_COUNT);
        if (size->kind == TBN_LITERAL) {
            read_into(in, &plan->fixed[i], sizeof(int64_t));
            size->is_fixed = true;
        } else if (size->kind == TBN_EXTENT) {
            size->left = plan->extent_count++;
            size->name = read_text(in);
        } else {
            size->left = read_below(in, i);
            size->right = read_below(in, i);
            size->is_fixed = plan->sizes[size->left].is_fixed && plan->sizes[size->right].is_fixed;
            if (size->is_fixed && !tbn_evaluate(size, plan->fixed, &plan->fixed[i])) fail(in, "a size is undefined");
        }
    }
    plan->row_size = read_below(in, (uint64_t)plan->size_count + 1) - 1;
    for (uint32_t i = 0; i < plan->size_count && !in->fault; i++) {
        tbn_size *size = &plan->sizes[i];
        size->follows_rows = size->kind > TBN_EXTENT
                                 ? plan->sizes[size->left].follows_rows || plan->sizes[size->right].follows_rows
                                 : i == plan->row_size;
    }
}

static void read_storage(reader *in, uint32_t index) {
    tbn_plan *plan = in->plan;
    tbn_storage *storage = &plan->storages[index];
    storage->place = read_below(in, TBN_PLACE_COUNT);
    storage->dtype = (int32_t)read_below(in, TB_BOOL + 1);
    storage->length = read_size(in);
    if (storage->dtype == TB_UNKNOWN_DTYPE) fail(in, "a tensor has no type");
    if (index > 0 && storage->place < storage[-1].place) fail(in, "the tensors are out of order");
    if (in->fault) return;
    if (storage->place <= TBN_OUTPUT) {
        plan->port_count++;
        plan->input_count += storage->place == TBN_INPUT;
        storage->name = read_text(in);
        storage->rank = read_below(in, TB_MAX_RANK + 1);
        storage->shape = read_indices(in, storage->rank, plan->size_count);
    } else if (storage->place == TBN_CONSTANT) {
        const int64_t length = tbn_count_elements(&storage->length, 1, plan->fixed);
        if (!plan->sizes[storage->length].is_fixed || length < 0)
            fail(in, "a constant has no proper length");
        else
            storage->file_bytes = take(in, (uint64_t)(length * tb_dtype_size(storage->dtype)));
    } else {
        storage->below_count = read_below(in, (uint64_t)index + 1);
        storage->below = read_indices(in, storage->below_count, index);
    }
}

static void read_view(reader *in, tbn_view *view) {
    view->storage = read_below(in, in->plan->storage_count);
    view->offset = read_size(in);
    view->rank = read_below(in, TBN_MAX_VIEW_RANK + 1);
    view->shape = read_indices(in, 2 * view->rank, in->plan->size_count);
    if (view->shape) view->strides = view->shape + view->rank;
}

static int arity_of(tbn_operator code) {
    return code == TBN_SELECT ? 3 : (code >= TBN_ADD && code < TBN_SELECT) || code >= TBN_POWER ? 2 : 1;
}

static const void *read_repeated_constant(reader *in, int32_t arithmetic) {
    unsigned char value[8] = {0};
    read_into(in, value, sizeof value);
    if (arithmetic == TB_FLOAT32) {
        double wide;
        memcpy(&wide, value, sizeof wide);
        const float pair[] = {(float)wide, (float)wide};
        memcpy(value, pair, sizeof pair);
    }
    unsigned char *repeated = tbn_allocate_aligned(&in->plan->allocations, TBN_VECTOR_BYTES);
    if (!repeated) fail(in, NO_MEMORY);
    for (size_t at = 0; repeated && at < TBN_VECTOR_BYTES; at += sizeof value)
        memcpy(repeated + at, value, sizeof value);
    return repeated;
}

static void read_formula(reader *in, tbn_step *step) {
    step->terms = start_list(in, &step->term_count, 8, sizeof(tbn_term));
    for (uint32_t i = 0; i < step->term_count && !in->fault; i++) {
        tbn_term *term = &step->terms[i];
        switch (term->kind = read_below(in, TBN_TERM_OPERATOR + 1)) {
        case TBN_TERM_INPUT: term->index = read_below(in, step->view_count - 1); break;
        case TBN_TERM_CONSTANT: term->repeated = read_repeated_constant(in, (int32_t)step->option); break;
        case TBN_TERM_SIZE: term->index = read_size(in); break;
        case TBN_TERM_OPERATOR:
            term->index = read_below(in, step->option == TB_INT64 ? TBN_FLOOR : TBN_OPERATOR_COUNT);
            for (int k = 0; k < 3; k++)
                term->operands[k] = k < arity_of(term->index) ? read_below(in, i) : term->operands[0];
        }
    }
}

static void read_step(reader *in, tbn_step *step) {
    step->kind = read_below(in, TBN_STEP_KIND_COUNT);
    step->option = read_below(in, TB_INT64 + 1);
    step->view_count = read_below(in, TBN_MAX_MAP_INPUTS + 1) + 1;
    step->views = allocate(in, step->view_count, sizeof(tbn_view));
    for (uint32_t i = 0; i < step->view_count && !in->fault; i++) read_view(in, &step->views[i]);
    if (step->kind == TBN_MAP) read_formula(in, step);
}

/* CRC-32 as in zlib, eight bytes at a time. */
static uint32_t checksum_of(const unsigned char *bytes, size_t count) {
    uint32_t table[8][256], crc = UINT32_MAX;
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t remainder = byte;
        for (int bit = 0; bit < 64; bit++) {
            remainder = (remainder >> 1) ^ (-(remainder & 1) & 0xedb88320);
            if (bit % 8 == 7) table[bit / 8][byte] = remainder;
        }
    }
    for (; count >= 8; bytes += 8, count -= 8) {
        uint64_t word;
        memcpy(&word, bytes, sizeof word);
        word ^= crc;
        crc = table[7][word & 255] ^ table[6][word >> 8 & 255] ^ table[5][word >> 16 & 255] ^
              table[4][word >> 24 & 255] ^ table[3][word >> 32 & 255] ^ table[2][word >> 40 & 255] ^
              table[1][word >> 48 & 255] ^ table[0][word >> 56];
    }
    for (; count > 0; bytes++, count--) crc = (crc >> 8) ^ table[0][(crc ^ *bytes) & 255];
    return ~crc;
}

tb_status tbn_damaged(tb_error *error, const char *cause) {
    return tb_fail(error, TB_ERROR_FILE, "the plan is damaged: %s. Make it again with `tensorbridge compile`.", cause);
}

tb_status tbn_check_header(const unsigned char *header, uint64_t file_bytes, tb_error *error) {
    static const char magic[] = "\x89TBM\r\n\x1a\n";
    if (file_bytes < TBN_HEADER_BYTES) return tbn_damaged(error, "it is truncated, with not even a whole header");
    if (memcmp(header, magic, 8) != 0) {
        return tb_fail(error, TB_ERROR_FILE,
                       "it is not a .tbm plan, or its start is damaged. Make one with `tensorbridge compile`.");
    }
    uint32_t version;
    uint64_t stated_bytes;
    memcpy(&version, header + 8, sizeof version);
    memcpy(&stated_bytes, header + CHECKED_FROM, sizeof stated_bytes);
    if (version > TBN_FORMAT_VERSION) {
        return tb_fail(error, TB_ERROR_FILE,
                       "the plan has format version %lu, which is newer than this library's %d. Upgrade tensorbridge, "
                       "or compile the model again with this version.",
                       (unsigned long)version, TBN_FORMAT_VERSION);
    }
    if (version == 0) return tbn_damaged(error, "its version is 0");
    if (stated_bytes == file_bytes) return TB_OK;
    char cause[128];
    snprintf(cause, sizeof cause, "it is %s, with %llu bytes where its header says %llu",
             file_bytes < stated_bytes ? "truncated" : "too long", (unsigned long long)file_bytes,
             (unsigned long long)stated_bytes);
    return tbn_damaged(error, cause);
}

tb_status tbn_read_plan(const unsigned char *file, size_t file_bytes, tbn_plan *plan, tb_error *error) {
    const tb_status status = tbn_check_header(file, file_bytes, error);
    if (status != TB_OK) return status;
    const uint32_t checksum = checksum_of(file + CHECKED_FROM, file_bytes - CHECKED_FROM);
    if (memcmp(&checksum, file + 12, sizeof checksum) != 0) return tbn_damaged(error, "its checksum does not match");

    reader in = {file + TBN_HEADER_BYTES, file + file_bytes, plan, NULL};
    read_sizes(&in);
    plan->requirements = start_list(&in, &plan->requirement_count, 8, sizeof(tbn_requirement));
    for (uint32_t i = 0; i < plan->requirement_count && !in.fault; i++) {
        plan->requirements[i].size = read_size(&in);
        plan->requirements[i].message = read_text(&in);
    }
    plan->storages = start_list(&in, &plan->storage_count, 12, sizeof(tbn_storage));
    for (uint32_t i = 0; i < plan->storage_count && !in.fault; i++) read_storage(&in, i);
    plan->steps = start_list(&in, &plan->step_count, 24, sizeof(tbn_step));
    for (uint32_t i = 0; i < plan->step_count && !in.fault; i++) read_step(&in, &plan->steps[i]);
    if (in.at != in.end) fail(&in, "bytes follow the last step");
    return !in.fault ? TB_OK : in.fault == NO_MEMORY ? tbn_out_of_memory(error) : tbn_damaged(error, in.fault);
}
