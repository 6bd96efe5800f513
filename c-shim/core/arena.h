/* One aligned block of staging memory. A call plans its slots, then commits, then takes their addresses. */
#ifndef TB_ARENA_H
#define TB_ARENA_H

#include "error.h"

typedef struct tb_arena_slot {
    uint64_t plan; /* the last plan that asked for it */
    size_t offset;
} tb_arena_slot;

typedef struct tb_arena {
    char *block;
    size_t capacity, planned;
    uint64_t plan;
    tb_arena_slot *slots;
} tb_arena;

tb_status tb_arena_init(tb_arena *arena, size_t slot_count);
void tb_arena_free(tb_arena *arena);

static inline void tb_arena_begin(tb_arena *arena) {
    arena->plan++;
    arena->planned = 0;
}

/* Asking twice in one plan is an error: two arrays would share the slot. */
tb_status tb_arena_reserve(tb_arena *arena, size_t slot, int64_t bytes);
/* Grows the block if the plan needs it; it never shrinks. */
tb_status tb_arena_commit(tb_arena *arena);

static inline void *tb_arena_address(const tb_arena *arena, size_t slot) {
    return arena->block + arena->slots[slot].offset;
}

#endif
