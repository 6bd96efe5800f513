/* The named sections at the end of a file, which tbp_open has found to be whole. */
#include "reader.h"

#include <stdlib.h>

#define HEAD_BYTES(name) (sizeof(uint32_t) + strlen(name) + sizeof(uint64_t))

const unsigned char *tbp_find_section(const tbp_plan *plan, const char *name, size_t *bytes) {
    if (plan->version == 1) return NULL;
    tbp_reader in = {.at = plan->file + plan->sections_at, .end = plan->file + plan->file_bytes};
    for (uint32_t left = tbp_read_count(&in, 1); left > 0; left--) {
        const uint32_t length = tbp_read_count(&in, 1);
        const unsigned char *text = tbp_take(&in, length);
        const unsigned char *content = tbp_take(&in, *bytes = (size_t)tbp_read_int64(&in));
        if (length == strlen(name) && memcmp(text, name, length) == 0) return content;
    }
    return NULL;
}

unsigned char *tbp_put(unsigned char *to, const void *from, size_t bytes) {
    return (unsigned char *)memcpy(to, from, bytes) + bytes;
}

unsigned char *tbp_put_count(unsigned char *to, size_t count) {
    return tbp_put(to, &(uint32_t){(uint32_t)count}, sizeof(uint32_t));
}

unsigned char *tbp_put_text(unsigned char *to, const char *text) {
    return tbp_put(tbp_put_count(to, strlen(text)), text, strlen(text));
}

unsigned char *tbp_make_section(tbp_plan *plan, const char *name, size_t bytes) {
    unsigned char *file = realloc(plan->file, plan->file_bytes + HEAD_BYTES(name) + bytes);
    if (!file) return NULL;
    plan->file = file;
    size_t old_bytes;
    const unsigned char *old = tbp_find_section(plan, name, &old_bytes);
    if (old) {
        const size_t end = (size_t)(old - file) + old_bytes, whole = HEAD_BYTES(name) + old_bytes;
        memmove(file + end - whole, file + end, plan->file_bytes - end);
        plan->file_bytes -= whole;
    }
    uint32_t count;
    memcpy(&count, file + plan->sections_at, sizeof count);
    tbp_put_count(file + plan->sections_at, count + !old);
    unsigned char *head = file + plan->file_bytes;
    plan->file_bytes += HEAD_BYTES(name) + bytes;
    return tbp_put(tbp_put_text(head, name), &(uint64_t){bytes}, sizeof(uint64_t));
}
