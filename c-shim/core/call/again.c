/* A loop over columns or cells makes the same call again and again, at other addresses. */
#include "call/pieces.h"
#include "call/staging.h"

static inline bool move_piece(tb_piece *piece, const tb_array *now, uintptr_t alignment) {
    const tb_array *last = &piece->given;
    if (now->dtype != last->dtype || now->rank != last->rank || !now->data || !piece->data) return false;
    const uintptr_t shift = (uintptr_t)now->data - (uintptr_t)piece->data;
    int64_t difference = (int64_t)(shift & (alignment - 1));
    for (int32_t axis = 0; axis < last->rank; axis++)
        difference |= (now->shape[axis] ^ last->shape[axis]) | (now->strides[axis] ^ last->strides[axis]);
    piece->data = now->data;
    piece->span = (tb_span){piece->span.low + shift, piece->span.high + shift};
    return difference == 0;
}

static bool move_mask(const tb_array *now, const tb_array *last, tb_piece *piece, const tb_piece **found) {
    *found = now ? piece : NULL;
    return now ? last && move_piece(piece, now, 1) : !last;
}

bool tb_repeat_request(tb_job *job) {
    const tb_call *now = job->request, *last = &job->last;
    if (now->accumulate != last->accumulate || now->output_axes_first != last->output_axes_first ||
        tb_count_present(&job->lists) != job->piece_count ||
        !move_mask(now->where, last->where, &job->masks[0], &job->where) ||
        !move_mask(now->valid, last->valid, &job->masks[1], &job->valid))
        return false;
    const bool has_results = tb_first_output(job) < tb_ports_end(job);
    const tb_piece *results = has_results ? tb_first_output(job)->pieces : job->pieces + job->piece_count;
    for (tb_piece *piece = job->pieces; piece < job->pieces + job->piece_count; piece++) {
        const tb_argument *list = job->lists.arguments[piece->list];
        if (!list || list[piece->index].tensor ||
            !move_piece(piece, &list[piece->index].array, tb_alignment_for(job->model, piece->dtype)))
            return false;
        if (piece < results) continue;
        if (job->where && tb_spans_meet(job->where->span, piece->span)) return false;
        for (const tb_piece *other = job->pieces; other < piece; other++)
            if (tb_spans_meet(other->span, piece->span)) return false;
    }
    return true;
}
