/* Models and tensors are named by ids that are never valid twice. Looking one up takes no lock. */
#ifndef TB_HANDLES_H
#define TB_HANDLES_H

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

enum { TB_CHUNK_SLOTS = 256, TB_MAX_CHUNKS = 16384 };

/* An id holds its slot's generation, its kind, and its slot's index. */
typedef enum tb_handle_kind { TB_MODEL_HANDLE = 'M', TB_TENSOR_HANDLE = 'T' } tb_handle_kind;

typedef struct tb_handle_slot {
    _Atomic uint64_t id; /* 0 while the slot is free */
    _Atomic(void *) record;
    uint32_t generation, next_free;
} tb_handle_slot;

/* Chunks are never freed, so a stale id can always be looked up. */
extern _Atomic(tb_handle_slot *) tb_handle_chunks[TB_MAX_CHUNKS];

/* Returns 0 if there is no room. */
uint64_t tb_handle_create(tb_handle_kind kind, void *record);
/* Invalidates the id and gives its record, or null if it was not valid. */
void *tb_handle_take(tb_handle_kind kind, uint64_t id);

static inline tb_handle_slot *tb_handle_slot_of(uint64_t id) {
    tb_handle_slot *chunk =
        atomic_load_explicit(&tb_handle_chunks[id / TB_CHUNK_SLOTS % TB_MAX_CHUNKS], memory_order_acquire);
    return chunk ? chunk + id % TB_CHUNK_SLOTS : NULL;
}

/* The record, or null for an id that is empty, stale or made up. It is read first, as the slot may pass to another. */
static inline void *tb_handle_find(tb_handle_kind kind, uint64_t id) {
    tb_handle_slot *slot = tb_handle_slot_of(id);
    if (!slot || (uint8_t)(id >> 24) != kind) return NULL;
    void *record = atomic_load(&slot->record);
    return atomic_load(&slot->id) == id ? record : NULL;
}

#endif
