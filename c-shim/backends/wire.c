#include "wire.h"

#include <string.h>

enum { VARINT = 0, FIXED64 = 1, FIXED32 = 5 };

static bool take_varint(tb_bytes *from, uint64_t *value) {
    *value = 0;
    for (unsigned shift = 0; shift < 64 && from->size; shift += 7) {
        const unsigned char byte = (unsigned char)*from->data++;
        from->size--;
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) return true;
    }
    return false;
}

bool tb_wire_take(tb_bytes *from, tb_wire_field *out) {
    uint64_t key, size;
    if (!take_varint(from, &key) || key >> 3 == 0) return false;
    *out = (tb_wire_field){.number = key >> 3, .type = key & 7};
    if (out->type == VARINT) return take_varint(from, &out->integer);
    if (out->type == FIXED64 || out->type == FIXED32)
        size = out->type == FIXED64 ? 8 : 4;
    else if (out->type != TB_WIRE_DELIMITED || !take_varint(from, &size))
        return false;
    if (size > from->size) return false;
    out->bytes = (tb_bytes){from->data, size};
    *from = (tb_bytes){from->data + size, from->size - size};
    return true;
}

bool tb_wire_next(tb_bytes *message, uint32_t number, tb_bytes *value) {
    for (tb_wire_field next; tb_wire_take(message, &next);)
        if (next.number == number && next.type == TB_WIRE_DELIMITED) {
            *value = next.bytes;
            return true;
        }
    return false;
}

tb_bytes tb_wire_bytes(tb_bytes message, uint32_t number) {
    tb_bytes last = {0};
    while (tb_wire_next(&message, number, &last)) continue;
    return last;
}

uint64_t tb_wire_integer(tb_bytes message, uint32_t number) {
    uint64_t last = 0;
    for (tb_wire_field next; tb_wire_take(&message, &next);)
        if (next.number == number && next.type == VARINT) last = next.integer;
    return last;
}

size_t tb_wire_count(tb_bytes message, uint32_t number) {
    size_t count = 0;
    for (tb_bytes value; tb_wire_next(&message, number, &value);) count++;
    return count;
}

bool tb_wire_is_whole(tb_bytes message) {
    for (tb_wire_field next; message.size;)
        if (!tb_wire_take(&message, &next)) return false;
    return true;
}

tb_bytes tb_bytes_of(const char *text) {
    return (tb_bytes){text, strlen(text)};
}

int tb_bytes_compare(tb_bytes a, tb_bytes b) {
    const size_t common = a.size < b.size ? a.size : b.size;
    const int order = common ? memcmp(a.data, b.data, common) : 0;
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

bool tb_bytes_are(tb_bytes bytes, const char *text) {
    return tb_bytes_compare(bytes, tb_bytes_of(text)) == 0;
}

bool tb_bytes_match_any(tb_bytes bytes, const char *const *patterns) {
    for (; *patterns; patterns++) {
        const size_t stem = strcspn(*patterns, "*");
        const bool fits = (*patterns)[stem] ? bytes.size >= stem : bytes.size == stem;
        if (fits && memcmp(bytes.data, *patterns, stem) == 0) return true;
    }
    return false;
}
