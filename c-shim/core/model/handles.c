#include "model/handles.h"

#include <stdlib.h>
#include <string.h>

static uint64_t relinked(uint64_t list, uint32_t first) {
    return ((list >> 32) + 1) << 32 | first;
}

static bool take_recycled(tb_handle_table *table, uint32_t *index) {
    uint64_t list = atomic_load(&table->free_list);
    while ((uint32_t)list) {
        *index = (uint32_t)list - 1;
        tb_handle_slot *slot = tb_handle_slot_at(table, *index);
        if (!slot) break; /* it never is, but GCC cannot tell, and warns */
        const uint32_t next = atomic_load(&slot->next_free);
        if (atomic_compare_exchange_weak(&table->free_list, &list, relinked(list, next))) return true;
    }
    return false;
}

static bool take_new(tb_handle_table *table, uint32_t *index) {
    *index = atomic_load(&table->used);
    do {
        if (*index == TB_CHUNK_SLOTS * TB_MAX_CHUNKS) return false;
    } while (!atomic_compare_exchange_weak(&table->used, index, *index + 1));
    if (tb_handle_slot_at(table, *index)) return true;
    unsigned char *chunk = calloc(TB_CHUNK_SLOTS, tb_handle_slot_size(table)), *none = NULL;
    if (!chunk) return false;
    if (!atomic_compare_exchange_strong(&table->chunks[*index / TB_CHUNK_SLOTS], &none, chunk)) free(chunk);
    return true;
}

uint64_t tb_handle_create(tb_handle_table *table, const void *record) {
    uint32_t index;
    if (!take_recycled(table, &index) && !take_new(table, &index)) return 0;
    tb_handle_slot *slot = tb_handle_slot_at(table, index);
    memcpy(slot->record, record, table->record_size);
    const uint64_t id = (uint64_t)++slot->generation << 32 | table->tag << 24 | index;
    atomic_store(&slot->id, id);
    return id;
}

bool tb_handle_retire(tb_handle_table *table, uint64_t id) {
    tb_handle_slot *slot = tb_handle_slot_at(table, tb_handle_index(id));
    return id && slot && atomic_compare_exchange_strong(&slot->id, &id, 0);
}

void tb_handle_recycle(tb_handle_table *table, uint64_t id) {
    const uint32_t index = tb_handle_index(id);
    tb_handle_slot *slot = tb_handle_slot_at(table, index);
    if (slot->generation == UINT32_MAX) return; /* its ids would start to repeat */
    uint64_t list = atomic_load(&table->free_list);
    do atomic_store(&slot->next_free, (uint32_t)list);
    while (!atomic_compare_exchange_weak(&table->free_list, &list, relinked(list, index + 1)));
}
