/* From a step's views to its kernel's arguments: the buffers, and then the struct of DECLARE_LAYOUT in common.cl. */
#include "form.h"
#include "model.h"
#include "plan/random.h"

#include <stdlib.h>
#include <string.h>

/* A thread of a reduction takes at least this many terms, or the second number if an output has several groups. */
#define TERMS_PER_LANE 16
#define TERMS_PER_FAR_LANE 64
#define MOST_LANES (1024 * TBD_GROUP)
/* To read a loop's condition empties the queue, and further iterations change nothing. */
#define ITERATIONS_PER_LOOK 4
/* A Fourier transform has as many lines under way as fit in this. */
#define SCRATCH_BYTES (16 << 20)
#define GREATEST_RADIX 61

typedef struct launch {
    const tbd_entry *entry;
    const tbp_step *step;
    const int64_t *sizes;
    tbd_form form;
    int64_t *extent, *stride, *extra; /* among the entry's words */
    int64_t items;                    /* one for each thread */
    int variant;
} launch;

static int64_t divide_up(int64_t a, int64_t b) {
    return (a + b - 1) / b;
}

static int64_t count_of(const launch *self, uint32_t view, uint32_t first, uint32_t end) {
    return tbp_count_elements(self->step->views[view].shape + first, end - first, self->sizes);
}

/* Makes `count` axes of a view, from `first`, the step's axes from `to`. */
static void assign_axes(launch *self, uint32_t index, uint32_t first, uint32_t count, uint32_t to) {
    const tbp_view *view = &self->step->views[index];
    for (uint32_t i = 0; i < count; i++) {
        self->extent[to + i] = self->sizes[view->shape[first + i]];
        self->stride[index * self->form.axes + to + i] = self->sizes[view->strides[first + i]];
    }
}

/* The output comes last, so that its extents stand. */
static void arrange_plainly(launch *self) {
    for (uint32_t i = self->step->view_count; i-- > 0;) assign_axes(self, i, 0, self->step->views[i].rank, 0);
    self->items = count_of(self, 0, 0, self->step->views->rank);
}

static void arrange_product(launch *self) {
    const tbp_step *step = self->step;
    const uint32_t batch_rank = step->product.batch_rank, column = self->form.column_axis;
    const uint32_t left_rank = step->views[TBP_LEFT].rank, right_column = step->views[TBP_RIGHT].rank - 1;
    for (uint32_t i = 0; i < step->view_count; i++)
        assign_axes(self, i, 0, i == TBP_LEFT ? column : i == TBP_RIGHT ? batch_rank : column + 1, 0);
    assign_axes(self, TBP_LEFT, column, left_rank - column, column + 1);
    assign_axes(self, TBP_RIGHT, batch_rank, right_column - batch_rank, self->form.right_axis);
    assign_axes(self, TBP_RIGHT, right_column, 1, column);
    /* The kernel divides by these even where the depth is 0. */
    for (uint32_t axis = column + 1; axis < self->form.axes; axis++) self->extent[axis] += !self->extent[axis];
    const int64_t rows = self->extra[2] = count_of(self, 0, batch_rank, column);
    self->extra[3] = count_of(self, TBP_LEFT, column, left_rank);
    if (tbd_is_untiled(step, self->sizes)) {
        self->variant = TBD_NO_TILES;
        self->items = count_of(self, 0, 0, column + 1);
        return;
    }
    /* Large tiles, unless they would be mostly empty or leave most of the device idle. */
    for (self->variant = TBD_LARGE_TILES;; self->variant = TBD_SMALL_TILES) {
        const tbd_tile tile = tbd_tile_of(self->entry->planned, step, self->variant == TBD_LARGE_TILES);
        const int64_t groups = count_of(self, 0, 0, batch_rank) * divide_up(rows, 16 * tile.each_row) *
                               divide_up(self->extent[column], 16 * tile.each_column);
        self->items = groups * TBD_GROUP;
        if (self->variant == TBD_SMALL_TILES) return;
        if (rows >= 4 * tile.each_row && 4 * groups >= self->entry->model->facts.units) return;
    }
}

static void arrange_attention(launch *self) {
    enum { QUERIES, KEYS, FEATURES, WIDTH };
    static const uint32_t axes[][2] = {
        {QUERIES, WIDTH}, {QUERIES, FEATURES}, {FEATURES, KEYS}, {KEYS, WIDTH}, {QUERIES, KEYS}};
    const uint32_t batch_rank = self->step->views->rank - 2;
    for (uint32_t i = 0; i < self->step->view_count; i++) {
        assign_axes(self, i, 0, batch_rank, 0);
        for (uint32_t k = 0; k < 2; k++)
            assign_axes(self, i, batch_rank + k, 1, batch_rank + axes[i <= TBP_VALUES ? i : TBP_VALUES + 1][k]);
    }
    self->items = count_of(self, 0, 0, batch_rank + 1);
}

static int64_t common_divisor(int64_t a, int64_t b) {
    return b ? common_divisor(b, a % b) : a;
}

/* Whether two elements of the view that differ along this axis are sure to be two elements of the storage. That holds
 * if the axes with smaller strides fit inside one of its strides, and it fits inside any step along the others. */
static bool keeps_apart(const tbp_view *view, const int64_t *sizes, uint32_t axis) {
    const int64_t own = llabs(sizes[view->strides[axis]]);
    int64_t inner_reach = 0, outer_step = 0;
    for (uint32_t other = 0; other < view->rank; other++) {
        const int64_t extent = sizes[view->shape[other]];
        if (other == axis || extent <= 1) continue;
        const int64_t stride = llabs(sizes[view->strides[other]]);
        if (stride <= own)
            inner_reach += stride * (extent - 1);
        else
            outer_step = common_divisor(outer_step, stride);
    }
    return inner_reach < own && (!outer_step || own * (sizes[view->shape[axis]] - 1) + inner_reach < outer_step);
}

static void arrange_scatter(launch *self) {
    const tbp_view *output = self->step->views;
    const uint32_t rank = output->rank - 1;
    if (count_of(self, 1, 0, rank) == 0) return;
    /* If the indexed axis is empty, the bounds proof says nothing of the output's strides, and no update lands. */
    const bool has_targets = self->sizes[output->shape[rank]] > 0;
    int64_t apart = 1, serial = 1;
    for (uint32_t axis = rank, next_serial = 2 * rank; axis-- > 0;) {
        const int64_t extent = self->sizes[output->shape[axis]];
        const bool is_apart = extent == 1 || !has_targets || keeps_apart(output, self->sizes, axis);
        *(is_apart ? &apart : &serial) *= extent;
        const uint32_t to = is_apart ? axis : --next_serial;
        for (uint32_t i = 0; i < self->step->view_count; i++) assign_axes(self, i, axis, 1, to);
    }
    assign_axes(self, 0, rank, 1, 2 * rank);
    self->extra[2] = apart;
    self->extra[3] = serial / self->extent[2 * rank - 1];
    const int64_t owners = divide_up(self->entry->model->facts.units * TBD_GROUP, apart);
    self->items = apart * (owners < serial ? owners : serial);
}

static void arrange_random(launch *self, const int64_t *iterations) {
    const tbd_entry *entry = self->entry;
    const tbp_step *step = self->step;
    const bool has_rows = step->views->shape[0] == entry->planned->drawn_rows, has_ids = has_rows && entry->draws.ids;
    uint64_t iteration = 0;
    for (uint32_t loop = 0; loop < step->loop_depth; loop++)
        iteration = iteration * (uint64_t)self->sizes[step->trip_count[loop]] + (uint64_t)iterations[loop];
    arrange_plainly(self);
    self->extra[2] = (int64_t)tbp_stream_state(&entry->draws, step->random.stream);
    self->extra[3] = (int64_t)(has_rows ? tbp_row_id(&entry->draws, entry->first_row)
                                        : tbp_shared_id(&entry->draws, entry->planned));
    self->extra[4] = (int64_t)iteration;
    self->extra[5] = has_ids ? entry->ids_at / (int64_t)sizeof(int64_t) : -1;
}

/* A large prime factor is cheaper by Bluestein's convolution. */
static int64_t padded_length(int64_t length) {
    int64_t rest = length, padded = 1;
    for (int factor = 2; factor <= GREATEST_RADIX; factor++)
        while (rest % factor == 0) rest /= factor;
    while (padded < 2 * length - 1) padded *= 2;
    return rest == 1 ? length : padded;
}

static tb_status arrange_fourier(launch *self, tb_error *error) {
    arrange_plainly(self);
    if (self->items == 0) return TB_OK;
    const uint32_t last = self->form.axes - 2;
    const int64_t length = self->extra[2] = self->sizes[self->step->fourier.length];
    const int64_t lines = self->extra[4] = count_of(self, 0, 0, last);
    const int64_t line_bytes = 6 * (self->extra[5] = padded_length(length)) * tb_dtype_size(self->step->dtype),
                  most = divide_up(SCRATCH_BYTES, line_bytes);
    self->extra[3] = count_of(self, 1, last, last + 1);
    self->items = (lines < most ? lines : most) * TBD_GROUP;
    return tbd_reserve_scratch(self->entry->model, self->items / TBD_GROUP * line_bytes, error);
}

/* In elements of its buffer. Unsigned, as nothing bounds the offset of a view with no elements. */
static int64_t start_of(const tbd_entry *entry, const tbp_step *step, const tbp_view *view, const int64_t *iterations) {
    const int64_t *sizes = entry->layout.sizes, size = tb_dtype_size(tbp_dtype_of(entry->planned, view));
    uint64_t offset = (uint64_t)sizes[view->offset] + (uint64_t)(entry->places[view->storage].offset / size);
    for (uint32_t loop = 0; loop < step->loop_depth; loop++)
        offset += (uint64_t)iterations[loop] * (uint64_t)sizes[view->strides[view->rank + loop]];
    return (int64_t)offset;
}

static tb_status read_condition(const tbd_entry *entry, const tbp_step *loop, const int64_t *iterations, bool *holds,
                                tb_error *error) {
    tbd_model *model = entry->model;
    const tbp_span span = tbp_span_of(loop->views, entry->layout.sizes);
    if (!tbp_grow(&model->truths, span.count)) return tb_out_of_memory(error);
    if (span.count > 0)
        TB_TRY(model->driver->read(model->session, entry->places[loop->views->storage].buffer,
                                   start_of(entry, loop, loop->views, iterations) + span.first, model->truths.data,
                                   span.count, error));
    TB_TRY(model->driver->wait(model->session, error));
    *holds = tbp_any(model->truths.data, span.count);
    return TB_OK;
}

static tb_status start_kernel(const launch *self, tb_error *error) {
    const tbd_entry *entry = self->entry;
    const int64_t groups = divide_up(self->extra[1] = self->items, TBD_GROUP);
    if (groups > INT32_MAX)
        return tb_fail(error, TB_ERROR_MEMORY, "a step is too large for a device. Pass smaller inputs.");
    return entry->model->driver->launch(entry->model->session, entry->kernels[self->extra[0]][self->variant], groups,
                                        entry->words, self->form.buffers, tbd_word_count(self->step, &self->form),
                                        error);
}

/* The logarithm of an output's lanes. It depends only on the terms, so a row's sum does not depend on the batch. */
static int lane_shift(int64_t terms) {
    int shift = 0;
    while (1 << shift < MOST_LANES &&
           terms >> (shift + 1) >= (1 << shift < TBD_GROUP ? TERMS_PER_LANE : TERMS_PER_FAR_LANE))
        shift++;
    return shift;
}

static tb_status start_pass(launch *self, int64_t outputs, int64_t terms, bool takes_partials, tb_error *error) {
    self->extra[2] = terms;
    self->extra[3] = lane_shift(terms);
    self->extra[5] = takes_partials;
    self->items = outputs << self->extra[3];
    return start_kernel(self, error);
}

static tb_status start_reduction(launch *self, tb_error *error) {
    const int64_t outputs = self->items, terms = count_of(self, 1, self->step->views->rank, self->form.axes);
    const int64_t partials = ((int64_t)1 << lane_shift(terms)) / TBD_GROUP;
    if (partials <= 1) return start_pass(self, outputs, terms, false, error);
    for (int64_t first = 0, most = TBD_MOST_PARTIALS / partials; first < outputs; first += most) {
        const int64_t count = outputs - first < most ? outputs - first : most;
        self->extra[4] = first;
        TB_TRY(start_pass(self, count, terms, false, error));
        TB_TRY(start_pass(self, count, partials, true, error));
    }
    return TB_OK;
}

static tb_status queue_step(tbd_entry *entry, uint32_t index, const int64_t *iterations, tb_error *error) {
    const tbd_model *model = entry->model;
    const tbp_step *step = &entry->planned->steps[index];
    if (step->kind == TBP_SET_EXTENT) {
        const int64_t size = sizeof entry->count, at = start_of(entry, step, step->views, iterations) * size;
        return model->driver->read(model->session, entry->places[step->views->storage].buffer, at, &entry->count, size,
                                   error);
    }
    launch self = {.entry = entry, .step = step, .sizes = entry->layout.sizes, .form = tbd_form_of(step)};
    int64_t *words = memset(entry->words, 0, tbd_word_count(step, &self.form) * sizeof *words);
    int64_t *start = words + self.form.buffers;
    self.extent = start + step->view_count;
    self.stride = self.extent + self.form.axes;
    self.extra = self.stride + step->view_count * self.form.axes;
    for (uint32_t axis = 0; axis < self.form.axes; axis++) self.extent[axis] = 1;
    switch (step->kind) {
    case TBP_PRODUCT: arrange_product(&self); break;
    case TBP_ATTENTION: arrange_attention(&self); break;
    case TBP_SCATTER: arrange_scatter(&self); break;
    case TBP_RANDOM: arrange_random(&self, iterations); break;
    case TBP_FOURIER: TB_TRY(arrange_fourier(&self, error)); break;
    default: arrange_plainly(&self);
    }
    if (self.items == 0) return TB_OK;

    for (uint32_t i = 0; i < step->view_count; i++) {
        const tbp_view *view = &step->views[i];
        words[i] = (int64_t)entry->places[view->storage].buffer;
        start[i] = start_of(entry, step, view, iterations);
    }
    if (self.form.has_workspace) words[step->view_count] = (int64_t)model->constants;
    if (self.form.draws) words[step->view_count] = (int64_t)model->arena;
    if (self.form.has_scratch) words[step->view_count] = (int64_t)model->scratch;
    self.extra[0] = index;
    for (uint32_t i = 0, extra = TBD_FIXED_EXTRAS; i < step->term_count; i++)
        if (step->terms[i].kind == TBP_TERM_SIZE) self.extra[extra++] = self.sizes[step->terms[i].index];
    return step->kind == TBP_REDUCE ? start_reduction(&self, error) : start_kernel(&self, error);
}

static tb_status queue_range(tbd_entry *entry, uint32_t first, uint32_t end, int64_t *iterations, tb_error *error) {
    for (uint32_t i = first; i < end; i++) {
        const tbp_step *step = &entry->planned->steps[i];
        const bool is_needed = entry->selection.is_needed[i];
        if (step->kind != TBP_LOOP) {
            if (is_needed) TB_TRY(queue_step(entry, i, iterations, error));
            continue;
        }
        int64_t *iteration = &iterations[step->loop_depth];
        for (*iteration = 0; is_needed && *iteration < entry->layout.sizes[step->loop.trip_count]; ++*iteration) {
            bool holds = true;
            if (step->view_count > 0 && (*iteration + 1) % ITERATIONS_PER_LOOK == 0)
                TB_TRY(read_condition(entry, step, iterations, &holds, error));
            if (!holds) break;
            TB_TRY(queue_range(entry, i + 1, i + 1 + step->loop.step_count, iterations, error));
        }
        i += step->loop.step_count;
    }
    return TB_OK;
}

tb_status tbd_queue_steps(tbd_entry *entry, tb_error *error) {
    int64_t iterations[TBP_MAX_LOOP_DEPTH];
    const uint32_t *starts = entry->planned->stage_starts + entry->layout.stage;
    return queue_range(entry, starts[0], starts[1], iterations, error);
}
