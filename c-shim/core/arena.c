#include "arena.h"

#include <stdlib.h>

tb_status tb_arena_init(tb_arena *arena, size_t slot_count) {
    *arena = (tb_arena){.slots = calloc(slot_count + 1, sizeof *arena->slots)};
    return arena->slots ? TB_OK : TB_OUT_OF_MEMORY();
}

void tb_arena_free(tb_arena *arena) {
    tb_free(arena->block);
    free(arena->slots);
    *arena = (tb_arena){0};
}

tb_status tb_arena_reserve(tb_arena *arena, size_t slot, int64_t bytes) {
    if (arena->slots[slot].plan == arena->plan)
        return TB_FAIL(TB_ERROR_ARGUMENT, "staging slot %zu was asked for twice in one call. Please report this.",
                       slot);
    arena->slots[slot] = (tb_arena_slot){arena->plan, arena->planned};
    /* An empty slot still gets an address of its own. */
    const size_t padded = bytes ? ((size_t)bytes + TB_ALIGNMENT - 1) / TB_ALIGNMENT * TB_ALIGNMENT : TB_ALIGNMENT;
    return __builtin_add_overflow(arena->planned, padded, &arena->planned) ? TB_OUT_OF_MEMORY() : TB_OK;
}

tb_status tb_arena_commit(tb_arena *arena) {
    if (arena->planned <= arena->capacity) return TB_OK;
    tb_free(arena->block);
    arena->block = tb_alloc(arena->planned);
    arena->capacity = arena->block ? arena->planned : 0;
    return arena->block ? TB_OK : TB_OUT_OF_MEMORY();
}
