/* A lock-free table of records, named by ids that are never valid twice. */
#ifndef TB_HANDLES_H
#define TB_HANDLES_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { TB_CHUNK_SLOTS = 256, TB_MAX_CHUNKS = 16384 };

typedef struct tb_handle_slot {
    _Atomic uint64_t id; /* 0 while the slot is not published */
    _Atomic uint32_t next_free;
    uint32_t generation;
    _Alignas(16) unsigned char record[];
} tb_handle_slot;

/* Chunks are never freed, so a stale id can always be looked up. */
typedef struct tb_handle_table {
    size_t record_size;
    uint32_t tag; /* differs between tables, so that one's ids mean nothing to another */
    _Atomic uint32_t used;
    _Atomic uint64_t free_list; /* a change counter above, and the first free index plus one below */
    _Atomic(unsigned char *) *chunks;
} tb_handle_table;

/* Copies `record` into the table. Returns 0 if there is no memory. */
uint64_t tb_handle_create(tb_handle_table *table, const void *record);
/* Invalidates the id, and returns false if another call already did. The record lasts until tb_handle_recycle. */
bool tb_handle_retire(tb_handle_table *table, uint64_t id);
void tb_handle_recycle(tb_handle_table *table, uint64_t id);

static inline uint32_t tb_handle_index(uint64_t id) {
    return (uint32_t)id % (TB_CHUNK_SLOTS * TB_MAX_CHUNKS);
}

static inline size_t tb_handle_slot_size(const tb_handle_table *table) {
    return sizeof(tb_handle_slot) + (table->record_size + 15) / 16 * 16;
}

static inline tb_handle_slot *tb_handle_slot_at(tb_handle_table *table, uint32_t index) {
    unsigned char *chunk = atomic_load_explicit(&table->chunks[index / TB_CHUNK_SLOTS], memory_order_acquire);
    return chunk ? (tb_handle_slot *)(void *)(chunk + index % TB_CHUNK_SLOTS * tb_handle_slot_size(table)) : NULL;
}

/* The record, or null for an id that is empty, stale or made up. */
static inline void *tb_handle_find(tb_handle_table *table, uint64_t id) {
    tb_handle_slot *slot = tb_handle_slot_at(table, tb_handle_index(id));
    return id && slot && atomic_load(&slot->id) == id ? slot->record : NULL;
}

#endif
