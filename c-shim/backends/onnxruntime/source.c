#include "source.h"

#include "../whole_file.h"
#include "../wire.h"
#include "api.h"

#include <limits.h>
#include <string.h>

#define KEEP_BESIDE "Its weights are in another file, which must lie beside it, whole and under the same name."

/* ONNX's messages that can hold nodes or tensors, and the numbers of their fields. */
typedef enum kind { OTHER, MODEL, GRAPH, FUNCTION, NODE, ATTRIBUTE, SPARSE, TENSOR } kind;
static const kind children[][26] = {
    [MODEL] = {[7] = GRAPH, [25] = FUNCTION},
    [GRAPH] = {[1] = NODE, [5] = TENSOR, [15] = SPARSE},
    [FUNCTION] = {[7] = NODE},
    [NODE] = {[5] = ATTRIBUTE},
    [ATTRIBUTE] = {[5] = TENSOR, [6] = GRAPH, [10] = TENSOR, [11] = GRAPH, [22] = SPARSE, [23] = SPARSE},
    [SPARSE] = {[1] = TENSOR, [2] = TENSOR},
    [TENSOR] = {OTHER},
};
enum { NODE_INPUT = 1, NODE_OP = 4, NODE_ATTRIBUTE = 5, NODE_DOMAIN = 7, ATTRIBUTE_NAME = 1 };
enum { TENSOR_RAW = 9, TENSOR_EXTERNAL = 13, TENSOR_LOCATION = 14, ENTRY_KEY = 1, ENTRY_VALUE = 2 };
enum { MAIN_INITIALISER_DEPTH = 2, MOST_DEPTH = 100, LENGTH_BYTES = 5 };

typedef struct copier {
    const char *path;
    const tb_options *options;
    tb_ort_source *source;
    tb_error *error;
    size_t capacity;
    uint32_t draws;
    bool in_function;
} copier;

static tb_status damaged(const copier *c) {
    return tb_fail(c->error, TB_ERROR_FILE, "the file is damaged or cut short. Copy or export it again.");
}

static tb_status put(copier *c, const void *data, size_t size) {
    tb_ort_source *source = c->source;
    if (size > INT_MAX - source->size)
        return tb_fail(c->error, TB_ERROR_FILE, "its graph is over the limit of 2 GiB. Make its weights initialisers.");
    if (source->size + size > c->capacity) {
        char *larger = realloc(source->bytes, c->capacity = 2 * (source->size + size));
        if (!larger) return tb_out_of_memory(c->error);
        source->bytes = larger;
    }
    if (size) memcpy(source->bytes + source->size, data, size);
    source->size += size;
    return TB_OK;
}

/* Starts a field whose length is padded to a fixed width, so that `end_field` can fill it in. */
static tb_status begin_field(copier *c, uint64_t number, size_t *start) {
    const unsigned char head[2 + LENGTH_BYTES] = {(unsigned char)(number << 3 | 0x82), (unsigned char)(number >> 4)};
    *start = c->source->size + sizeof head;
    return put(c, head, sizeof head);
}

static void end_field(const copier *c, size_t start) {
    unsigned char *digits = (unsigned char *)c->source->bytes + start - LENGTH_BYTES;
    for (int i = 0; i < LENGTH_BYTES; i++)
        digits[i] = (unsigned char)(((c->source->size - start) >> 7 * i & 0x7f) | (i + 1 < LENGTH_BYTES ? 0x80 : 0));
}

static tb_status put_field(copier *c, uint64_t number, const void *data, size_t size) {
    size_t start;
    TB_TRY(begin_field(c, number, &start));
    TB_TRY(put(c, data, size));
    end_field(c, start);
    return TB_OK;
}

static bool grow(void *list, size_t count, size_t item_size) {
    void *items;
    memcpy(&items, list, sizeof items);
    if (!(items = realloc(items, (count + 1) * item_size))) return false;
    memcpy(list, &items, sizeof items);
    return true;
}

/* Reads each file of weights once. */
static tb_status find_file(const copier *c, tb_bytes name, size_t *index) {
    tb_ort_source *source = c->source;
    for (*index = 0; *index < source->file_count; ++*index)
        if (tb_bytes_are(name, source->names[*index])) return TB_OK;
    if (!name.size || name.size > PATH_MAX || memchr(name.data, 0, name.size) || *index == TB_ORT_MOST_FILES)
        return damaged(c);
    char path[2 * PATH_MAX + 4];
    snprintf(path, sizeof path, "/%.*s/", (int)name.size, name.data);
    if (name.data[0] == '/' || strstr(path, "/../"))
        return tb_fail(c->error, TB_ERROR_FILE, "'%.*s' is outside its folder. " KEEP_BESIDE, TB_BYTES_TEXT(name));
    if (!grow(&source->names, *index, sizeof(char *)) || !grow(&source->contents, *index, sizeof(char *)) ||
        !grow(&source->sizes, *index, sizeof(size_t)) || !(source->names[*index] = strndup(name.data, name.size)))
        return tb_out_of_memory(c->error);
    source->file_count++;
    const char *slash = strrchr(c->path, '/');
    snprintf(path, sizeof path, "%.*s%s", slash ? (int)(slash + 1 - c->path) : 0, c->path, source->names[*index]);
    const tb_status status =
        tb_read_whole_file(path, SIZE_MAX, &source->contents[*index], &source->sizes[*index], c->error);
    static const char pointer[] = "version https://git-lfs";
    if (!status && source->sizes[*index] >= sizeof pointer &&
        memcmp(source->contents[*index], pointer, sizeof pointer - 1) == 0)
        return tb_fail(c->error, TB_ERROR_FILE, "'%.*s' is a Git LFS pointer, not the data itself. Run 'git lfs pull'.",
                       TB_BYTES_TEXT(name));
    if (status != TB_ERROR_FILE) return status;
    return tb_fail(c->error, status, "'%.*s' cannot be read. " KEEP_BESIDE, TB_BYTES_TEXT(name));
}

static tb_bytes external_entry(tb_bytes tensor, const char *key) {
    for (tb_bytes entry; tb_wire_next(&tensor, TENSOR_EXTERNAL, &entry);)
        if (tb_bytes_are(tb_wire_bytes(entry, ENTRY_KEY), key)) return tb_wire_bytes(entry, ENTRY_VALUE);
    return (tb_bytes){0};
}

static size_t external_number(tb_bytes tensor, const char *key, size_t otherwise) {
    char text[256];
    snprintf(text, sizeof text, "%.*s", TB_BYTES_TEXT(external_entry(tensor, key)));
    return *text ? strtoull(text, NULL, 10) : otherwise;
}

/* ONNX Runtime copies the main graph's initialisers from files in memory, whatever their size. Other tensors, it
 * would map from the disk, so they get their values here. A later field replaces an earlier one. */
static tb_status add_external_values(copier *c, tb_bytes tensor, int depth) {
    const tb_bytes name = external_entry(tensor, "location");
    size_t file;
    TB_TRY(find_file(c, name, &file));
    const size_t size = c->source->sizes[file], offset = external_number(tensor, "offset", 0);
    const size_t length = external_number(tensor, "length", size - offset);
    if (offset > size || length > size - offset)
        return tb_fail(c->error, TB_ERROR_FILE, "'%.*s' is cut short. " KEEP_BESIDE, TB_BYTES_TEXT(name));
    if (depth == MAIN_INITIALISER_DEPTH && ORT_API_VERSION >= 18) return TB_OK;
    TB_TRY(put_field(c, TENSOR_RAW, c->source->contents[file] + offset, length));
    return put(c, (unsigned char[]){TENSOR_LOCATION << 3, 0}, 2);
}

static bool draws(tb_bytes node) {
    static const char *const random[] = {"Random*", "Multinomial", "Bernoulli", NULL};
    const tb_bytes op = tb_wire_bytes(node, NODE_OP);
    return tb_bytes_match_any(op, random) || (tb_bytes_are(op, "Dropout") && tb_wire_count(node, NODE_INPUT) == 3);
}

static bool is_standard(tb_bytes node) {
    return tb_bytes_match_any(tb_wire_bytes(node, NODE_DOMAIN), (const char *const[]){"ai.onnx", NULL}) ||
           !tb_wire_bytes(node, NODE_DOMAIN).size;
}

/* A node's seed is a float32, so it has 24 bits. The mixing is one to one, and parts neighbouring seeds. */
static tb_status add_seed(copier *c, tb_bytes node) {
    enum { MASK = (1 << 24) - 1 };
    if (c->in_function)
        return tb_fail(c->error, TB_ERROR_ARGUMENT,
                       "it draws random numbers in a function, whose calls ONNX Runtime cannot seed apart. Leave "
                       "'seed' out, or inline the functions with onnx.inliner.");
    const uint64_t given = (uint64_t)c->options->seed;
    uint32_t bits = (uint32_t)(given + (given >> 24) * 0x5bd1e995 + ++c->draws * 0x9e3779u) & MASK;
    for (int round = 0; round < 3; round++) bits = (bits ^ bits >> 12) * 0x85ebcbu & MASK;
    /* The name, the type (field 20), and the value. */
    unsigned char attribute[14] = "\x0a\x04seed\xa0\x01\x01\x15";
    memcpy(attribute + 10, &(float){(float)bits}, sizeof(float));
    if (tb_bytes_are(tb_wire_bytes(node, NODE_OP), "Dropout")) /* its seed is an integer */
        memcpy(attribute + 8,
               (unsigned char[]){2, 0x18, 0x80 | (bits & 0x7f), 0x80 | (bits >> 7 & 0x7f), 0x80 | (bits >> 14 & 0x7f),
                                 (unsigned char)(bits >> 21)},
               6);
    return put_field(c, NODE_ATTRIBUTE, attribute, sizeof attribute);
}

static void note_traits(tb_bytes node, tb_ort_traits *traits) {
    static const char *const picking[] = {"NonZero", "Compress", "Unique", "NonMaxSuppression", NULL};
    traits->foreign |= !is_standard(node);
    traits->draws |= is_standard(node) && draws(node);
    traits->picks |= tb_bytes_match_any(tb_wire_bytes(node, NODE_OP), picking);
}

static tb_status copy_message(copier *c, kind of, tb_bytes message, int depth) {
    if (depth > MOST_DEPTH) return damaged(c);
    if (of == NODE) note_traits(message, &c->source->traits);
    if (depth == 1) c->in_function = of == FUNCTION;
    const bool seeded = of == NODE && c->options->has_seed && is_standard(message) && draws(message);
    for (tb_bytes rest = message; rest.size;) {
        const char *field_start = rest.data;
        tb_wire_field field;
        size_t start;
        if (!tb_wire_take(&rest, &field)) return damaged(c);
        const bool known = field.type == TB_WIRE_DELIMITED && field.number < sizeof *children / sizeof **children;
        const kind child = known ? children[of][field.number] : OTHER;
        if (child == OTHER) {
            TB_TRY(put(c, field_start, (size_t)(rest.data - field_start)));
        } else if (!seeded || !tb_bytes_are(tb_wire_bytes(field.bytes, ATTRIBUTE_NAME), "seed")) {
            TB_TRY(begin_field(c, field.number, &start));
            TB_TRY(copy_message(c, child, field.bytes, depth + 1));
            end_field(c, start);
        }
    }
    if (of == TENSOR && tb_wire_integer(message, TENSOR_LOCATION)) return add_external_values(c, message, depth);
    return seeded ? add_seed(c, message) : TB_OK;
}

tb_status tb_ort_read_source(const char *path, const tb_options *options, tb_ort_source *source, tb_error *error) {
    char *content;
    size_t size;
    TB_TRY(tb_read_whole_file(path, INT_MAX, &content, &size, error));
    copier c = {.path = path, .options = options, .source = source, .error = error};
    const tb_status status = copy_message(&c, MODEL, (tb_bytes){content, size}, 0);
    free(content);
    return status;
}

void tb_ort_source_free(tb_ort_source *source) {
    for (size_t i = 0; i < source->file_count; i++) {
        free(source->names[i]);
        free(source->contents[i]);
    }
    free(source->names);
    free(source->contents);
    free(source->sizes);
    free(source->bytes);
}
