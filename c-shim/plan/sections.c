/* The named sections at the end of a file, which tbp_open has found to be whole. */
#include "reader.h"

#include <stdlib.h>

#define NAME_BYTES(name) (sizeof(uint32_t) + strlen(name))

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

static unsigned char *put(unsigned char *to, const void *from, size_t bytes) {
    return (unsigned char *)memcpy(to, from, bytes) + bytes;
}

unsigned char *tbp_make_section(tbp_plan *plan, const char *name, size_t bytes) {
    size_t old_bytes;
    const unsigned char *old = tbp_find_section(plan, name, &old_bytes);
    if (old) return old_bytes == bytes ? plan->file + (old - plan->file) : NULL;
    const size_t file_bytes = plan->file_bytes + NAME_BYTES(name) + sizeof(uint64_t) + bytes;
    unsigned char *file = realloc(plan->file, file_bytes);
    if (!file) return NULL;
    uint32_t count;
    memcpy(&count, file + plan->sections_at, sizeof count);
    put(file + plan->sections_at, &(uint32_t){count + 1}, sizeof count);
    unsigned char *at = put(file + plan->file_bytes, &(uint32_t){(uint32_t)strlen(name)}, sizeof(uint32_t));
    plan->file = file;
    plan->file_bytes = file_bytes;
    return put(put(at, name, strlen(name)), &(uint64_t){bytes}, sizeof(uint64_t));
}
