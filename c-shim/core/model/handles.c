#include "model/handles.h"

#include "model/thread.h"

#include <stdlib.h>

enum { MOST_SLOTS = TB_CHUNK_SLOTS * TB_MAX_CHUNKS };

_Atomic(tb_handle_slot *) tb_handle_chunks[TB_MAX_CHUNKS];
static uint32_t used, first_free; /* the second is an index plus one */

uint64_t tb_handle_create(tb_handle_kind kind, void *record) {
    tb_lock_library();
    const uint32_t index = first_free ? first_free - 1 : used;
    if (index < MOST_SLOTS && !tb_handle_slot_of(index))
        tb_handle_chunks[index / TB_CHUNK_SLOTS] = calloc(TB_CHUNK_SLOTS, sizeof(tb_handle_slot));
    tb_handle_slot *slot = index < MOST_SLOTS ? tb_handle_slot_of(index) : NULL;
    const uint64_t id = slot ? (uint64_t)++slot->generation << 32 | (uint32_t)kind << 24 | index : 0;
    if (slot) {
        used += !first_free;
        first_free = slot->next_free;
        slot->record = record;
        slot->id = id;
    }
    tb_unlock_library();
    return id;
}

void *tb_handle_take(tb_handle_kind kind, uint64_t id) {
    tb_lock_library();
    void *record = tb_handle_find(kind, id);
    tb_handle_slot *slot = tb_handle_slot_of(id);
    if (record) slot->id = 0;
    /* A slot whose ids would start to repeat is not used again. */
    if (record && slot->generation < UINT32_MAX) {
        slot->next_free = first_free;
        first_free = (uint32_t)id % MOST_SLOTS + 1;
    }
    tb_unlock_library();
    return record;
}
