/* Random grids, layouts, splits, masks and bounds, for each entry, against plain loops. The model is fields/mixer.onnx:
 * y[i] = s * sum over k of x[k] * mix(k, i), and z = s * x, where x and z are 3 by 7. All values are whole numbers. */
#include "harness.h"

#include <math.h>

enum { X, S, Y, Z, TENSORS, INPUTS = 2, MOST_PARTS = 3, MOST_FIELDS = TENSORS * MOST_PARTS, UNTOUCHED = -7777 };

static const char *const names[] = {"x", "s", "y", "z"};
static const int ranks[] = {2, 0, 1, 2}, sizes[] = {21, 1, 5, 21};
static const int64_t shapes[][2] = {{3, 7}, {0, 0}, {5, 0}, {3, 7}};

typedef struct part {
    int tensor, axis; /* of a row, or -1 */
    int64_t first, width;
} part;

typedef struct trial {
    int32_t grid_rank;
    int64_t grid[3], cells;
    part parts[MOST_FIELDS];
    size_t part_count, input_count;
    bool reversed, outputs_first, accumulates, bounded, flags, poisoned;
    int64_t salt, density;
} trial;

/* An array in memory of its own, with halos, in any order and direction. */
typedef struct held {
    tb_array view; /* in the model's axis order */
    char *memory;
    int64_t elements;
    const part *parts[2];
} held;

static trial t;

static double get(int32_t dtype, const char *address) {
    if (dtype == TB_BOOL) return *(const unsigned char *)address;
    if (dtype == TB_INT32) return *(const int32_t *)address;
    return dtype == TB_FLOAT32 ? *(const float *)address : *(const double *)address;
}

static void set(int32_t dtype, char *address, double value) {
    if (dtype == TB_BOOL)
        *address = (char)(int)value;
    else if (dtype == TB_INT32)
        *(int32_t *)address = (int32_t)value;
    else if (dtype == TB_FLOAT32)
        *(float *)address = (float)value;
    else
        *(double *)address = value;
}

static int64_t size_of(int32_t dtype) {
    return dtype == TB_BOOL ? 1 : dtype == TB_FLOAT64 ? 8 : 4;
}

static held hold(int32_t dtype, bool on_grid, const part *first, const part *second) {
    held h = {.view.dtype = dtype, .parts = {first, second}, .elements = 1};
    tb_array *view = &h.view;
    for (int32_t axis = 0; on_grid && axis < t.grid_rank; axis++) view->shape[view->rank++] = t.grid[axis];
    for (int p = 0; p < 2 && h.parts[p]; p++)
        for (int axis = 0; axis < ranks[h.parts[p]->tensor]; axis++)
            if (axis != h.parts[p]->axis)
                view->shape[view->rank++] = shapes[h.parts[p]->tensor][axis];
            else if (h.parts[p]->width)
                view->shape[view->rank++] = h.parts[p]->width;
    const int64_t style = random_below(4), size = size_of(dtype); /* dense, with halos, column-major, or anything */
    int64_t start = 0;
    for (int32_t i = 0; i < view->rank; i++) {
        const int32_t axis = style == 2 ? i : view->rank - 1 - i;
        const bool backwards = style == 3 && random_below(3) == 0;
        const int64_t halo = style && i >= view->rank - 3 ? random_below(2) : 0;
        view->strides[axis] = (backwards ? -size : size) * h.elements;
        start += (halo + (backwards && view->shape[axis] ? view->shape[axis] - 1 : 0)) * h.elements;
        h.elements *= view->shape[axis] + halo + !view->shape[axis];
    }
    CHECK(h.memory = tb_alloc((size_t)(h.elements * size)));
    for (int64_t i = 0; i < h.elements; i++) set(dtype, h.memory + i * size, UNTOUCHED);
    view->data = h.memory + start * size;
    return h;
}

/* Null if the array does not hold these elements of its tensors' rows. */
static char *address(const held *h, int64_t cell, bool on_grid, const int elements[2]) {
    int64_t offset = 0;
    int32_t axis = on_grid ? t.grid_rank : 0;
    for (int32_t g = axis - 1; g >= 0; cell /= t.grid[g--]) offset += cell % t.grid[g] * h->view.strides[g];
    for (int p = 0; p < 2 && h->parts[p]; p++) {
        const part *part = h->parts[p];
        const int at[] = {ranks[part->tensor] == 2 ? elements[p] / 7 : elements[p], elements[p] % 7};
        for (int a = 0; a < ranks[part->tensor]; a++) {
            const int64_t i = at[a] - (a == part->axis ? part->first : 0);
            if (a == part->axis && (i < 0 || i >= (part->width ? part->width : 1))) return NULL;
            if (a != part->axis || part->width) offset += i * h->view.strides[axis++];
        }
    }
    return (char *)h->view.data + offset;
}

static tb_argument argument_of(const held *h) {
    tb_argument argument = {.array = h->view};
    for (int32_t axis = 0, last = h->view.rank - 1; t.reversed && axis <= last; axis++) {
        argument.array.shape[axis] = h->view.shape[last - axis];
        argument.array.strides[axis] = h->view.strides[last - axis];
    }
    return argument;
}

static int64_t hash(int64_t cell, int64_t key, int64_t limit) {
    return (int64_t)(((uint64_t)(cell * 1000 + key + t.salt) * UINT64_C(0x9e3779b97f4a7c15)) >> 40) % limit;
}

/* Runs of 9 cells share their fate, so that both runs and gaps occur. */
static bool is_live(int64_t cell) {
    return hash(t.salt % 2 ? cell / 9 : cell, 900, 10) < t.density;
}

static bool is_outlier(int64_t cell) {
    return t.bounded && t.flags && hash(cell, 901, 7) == 0;
}

static bool is_poisoned(int64_t cell) {
    return t.poisoned && t.flags && hash(cell, 902, 11) == 0;
}

static bool is_valid(int64_t cell) {
    return is_live(cell) && !is_outlier(cell) && !is_poisoned(cell);
}

static double input(int tensor, int64_t cell, int k) {
    if (!is_live(cell) || (tensor == S && is_poisoned(cell))) return NAN;
    if (tensor == X && is_outlier(cell) && k == hash(cell, 903, 21)) return hash(cell, 904, 2) ? 5 + k : -6 - k;
    return (double)hash(cell, tensor * 30 + k, 9) - 4;
}

/* A tangent or an adjoint. Those of s and z are sometimes absent. */
static double seed(int tensor, int64_t cell, int k) {
    return t.salt % 3 == 0 && (tensor == S || tensor == Z) ? 0 : (double)hash(cell, 200 + tensor * 30 + k, 5) - 2;
}

static double mix(int k, int i) {
    return (k + 3 * i) % 7 - 3;
}

/* Output `tensor`'s element i, where s is 1. */
static double unscaled(int tensor, int64_t cell, int i) {
    double sum = 0;
    for (int k = 0; tensor == Y && k < 21; k++) sum += input(X, cell, k) * mix(k, i);
    return tensor == Y ? sum : input(X, cell, i);
}

static double slope(int output, int i, int by, int k, int64_t cell) {
    if (by == S) return unscaled(output, cell, i);
    return input(S, cell, 0) * (output == Y ? mix(k, i) : i == k);
}

static double expected(tb_entry role, const held *h, int64_t cell, const int e[2]) {
    const int tensor = h->parts[0]->tensor;
    if (role == TB_PREDICT) return unscaled(tensor, cell, e[0]) * input(S, cell, 0);
    if (role == TB_JACOBIAN)
        return t.outputs_first ? slope(tensor, e[0], h->parts[1]->tensor, e[1], cell)
                               : slope(h->parts[1]->tensor, e[1], tensor, e[0], cell);
    double sum = role == TB_ADJOINT && t.accumulates ? UNTOUCHED : 0;
    for (int other = role == TB_TANGENT ? X : Y; other < (role == TB_TANGENT ? Y : TENSORS); other++)
        for (int k = 0; k < sizes[other]; k++)
            sum += seed(other, cell, k) *
                   (role == TB_TANGENT ? slope(tensor, e[0], other, k, cell) : slope(other, k, tensor, e[0], cell));
    return sum;
}

static void fill(const held *h, double (*value)(int, int64_t, int)) {
    const int tensor = h->parts[0]->tensor;
    for (int64_t cell = 0; cell < t.cells; cell++)
        for (int k = 0; k < sizes[tensor]; k++) {
            char *at = address(h, cell, true, (int[]){k, 0});
            if (at) set(h->view.dtype, at, value(tensor, cell, k));
        }
}

static void check_result(tb_entry role, const held *h) {
    for (int64_t cell = 0; cell < t.cells; cell++)
        for (int i = 0; is_valid(cell) && i < sizes[h->parts[0]->tensor]; i++)
            for (int k = 0; k < (h->parts[1] ? sizes[h->parts[1]->tensor] : 1); k++) {
                char *at = address(h, cell, true, (int[]){i, k});
                CHECK(!at || get(h->view.dtype, at) == expected(role, h, cell, (int[]){i, k}));
                if (at) set(h->view.dtype, at, UNTOUCHED);
            }
    for (int64_t i = 0; i < h->elements; i++)
        CHECK(get(h->view.dtype, h->memory + i * size_of(h->view.dtype)) == UNTOUCHED);
}

/* Small grids take the shortcut, those of 48 cells take it with a pitch, and large ones have several blocks. */
static void choose_trial(bool large) {
    t = (trial){
        .grid_rank = (int32_t)random_below(4), .cells = 1, .salt = random_below(1 << 20), .reversed = random_below(2)};
    t.density = random_below(2) ? 10 : random_below(10);
    t.bounded = random_below(2);
    t.flags = random_below(2);
    t.poisoned = random_below(2);
    static const int64_t long_extents[] = {1, 3000, 55, 14};
    static const int64_t of_48[][3] = {{0}, {47}, {6, 8}, {4, 3, 4}};
    const bool is_middling = random_below(4) == 0;
    for (int32_t axis = 0; axis < t.grid_rank; axis++)
        t.cells *= t.grid[axis] = large              ? long_extents[t.grid_rank] + random_below(3)
                                  : is_middling      ? of_48[t.grid_rank][axis]
                                  : random_below(20) ? 1 + random_below(4)
                                                     : 0;
    for (int tensor = 0; tensor < TENSORS; tensor++) {
        if (tensor == INPUTS) t.input_count = t.part_count;
        const int axis = (int)random_below(ranks[tensor] + 1) - 1;
        if (axis < 0) t.parts[t.part_count++] = (part){tensor, -1, 0, 0};
        for (int64_t first = 0, width, count = 1; axis >= 0 && first < shapes[tensor][axis]; first += width, count++) {
            const int64_t left = shapes[tensor][axis] - first;
            width = count == MOST_PARTS ? left : 1 + random_below(left);
            t.parts[t.part_count++] = (part){tensor, axis, first, width == 1 && random_below(2) ? 0 : width};
        }
    }
}

static int32_t any_real(void) {
    return random_below(2) ? TB_FLOAT32 : TB_FLOAT64;
}

/* Element k of x may go from -4 - k to 4 + k. */
static void set_bounds(tb_model model) {
    held bounds[2][MOST_PARTS];
    tb_argument arguments[2][MOST_FIELDS] = {0};
    for (int side = 0; side < 2; side++)
        for (size_t p = 0; t.parts[p].tensor == X; p++) {
            const held *h = &bounds[side][p];
            bounds[side][p] = hold(any_real(), false, &t.parts[p], NULL);
            for (int k = 0; k < 21; k++) {
                char *at = address(h, 0, false, (int[]){k, 0});
                if (at) set(h->view.dtype, at, side ? 4 + k : -4 - k);
            }
            arguments[side][p] = argument_of(h);
        }
    OK(tb_model_set_bounds(model, arguments[0], arguments[1], t.part_count));
    for (int side = 0; side < 2; side++)
        for (size_t p = 0; t.parts[p].tensor == X; p++) tb_free(bounds[side][p].memory);
}

static tb_model load_mixer(void) {
    tb_field fields[MOST_FIELDS];
    for (size_t p = 0; p < t.part_count; p++)
        fields[p] = (tb_field){"field", names[t.parts[p].tensor], t.parts[p].width,
                               t.parts[p].axis < 0 ? TB_ANY : t.parts[p].axis + 1, false};
    tb_options options = TB_DEFAULT_OPTIONS;
    options.independent_rows = true;
    options.reversed_axes = t.reversed;
    options.input_fields = fields;
    options.input_field_count = t.input_count;
    options.output_fields = fields + t.input_count;
    options.output_field_count = t.part_count - t.input_count;
    tb_model model = {0};
    OK(tb_model_load(model_path("mixer"), &options, &model));
    if (t.bounded) set_bounds(model);
    return model;
}

/* Moves about half of the arrays to other memory. A result that moves must be made anew. */
static void move(held *h, tb_argument *argument, bool is_result) {
    const int64_t size = size_of(h->view.dtype);
    if (!h->memory || (random_below(2) && !t.accumulates)) return;
    char *moved = memcpy(tb_alloc((size_t)(h->elements * size)), h->memory, (size_t)(h->elements * size));
    for (int64_t i = 0; is_result && i < h->elements; i++) set(h->view.dtype, moved + i * size, UNTOUCHED);
    h->view.data = moved + ((char *)h->view.data - h->memory);
    tb_free(h->memory);
    h->memory = moved;
    *argument = argument_of(h);
}

static void run_trial(tb_entry entry) {
    enum { MOST_TWINS = MOST_FIELDS * MOST_FIELDS };
    tb_model model = load_mixer();
    const size_t inputs = t.input_count, outputs = t.part_count - inputs;
    t.outputs_first = random_below(2);
    t.accumulates = entry == TB_ADJOINT && random_below(2);
    held values[MOST_FIELDS] = {0}, twins[MOST_TWINS] = {0};
    tb_argument given[MOST_FIELDS] = {0}, own[MOST_TWINS] = {0};
    bool is_result[MOST_TWINS] = {0};
    for (size_t p = 0; p < t.part_count; p++) {
        const part *part = &t.parts[p];
        if (p < inputs || entry == TB_PREDICT || random_below(2)) values[p] = hold(any_real(), true, part, NULL);
        if (p < inputs) fill(&values[p], input);
        given[p] = argument_of(&values[p]);
        if (entry != TB_TANGENT && entry != TB_ADJOINT) continue;
        is_result[p] = (p < inputs) == (entry == TB_ADJOINT);
        if (!is_result[p] && t.salt % 3 == 0 && (part->tensor == S || part->tensor == Z)) continue;
        twins[p] = hold(any_real(), true, part, NULL);
        if (!is_result[p]) fill(&twins[p], seed);
    }
    for (size_t pair = 0; entry == TB_JACOBIAN && pair < inputs * outputs; pair++) {
        const part *by = &t.parts[pair % inputs], *of = &t.parts[inputs + pair / inputs];
        if ((is_result[pair] = random_below(4)))
            twins[pair] = hold(any_real(), true, t.outputs_first ? of : by, t.outputs_first ? by : of);
    }
    for (size_t i = 0; i < MOST_TWINS; i++) own[i] = argument_of(&twins[i]);
    const held where = hold(random_below(2) ? TB_BOOL : TB_INT32, true, NULL, NULL),
               valid = hold(random_below(2) ? TB_BOOL : TB_INT32, true, NULL, NULL);
    for (int64_t cell = 0; cell < t.cells; cell++)
        set(where.view.dtype, address(&where, cell, true, NULL), is_live(cell) ? -1 : 0);
    const tb_argument masks[] = {argument_of(&where), argument_of(&valid)};
    tb_call call = {.size = sizeof call,
                    .input_count = inputs,
                    .output_count = outputs,
                    .inputs = given,
                    .outputs = given + inputs,
                    .where = t.density < 10 ? &masks[0].array : NULL,
                    .valid = t.flags ? &masks[1].array : NULL,
                    .accumulate = t.accumulates,
                    .output_axes_first = t.outputs_first};
    if (entry == TB_TANGENT) call.input_tangents = own, call.output_tangents = own + inputs;
    if (entry == TB_ADJOINT) call.input_adjoints = own, call.output_adjoints = own + inputs;
    if (entry == TB_JACOBIAN) call.jacobians = own;
    OK(tb_model_call(model, entry, &call));
    const tb_stats counts = stats_of(model);
    /* The same call again takes a short cut, even when the arrays have moved. */
    for (size_t p = 0; p < t.part_count; p++) move(&values[p], &given[p], p >= inputs);
    for (size_t i = 0; i < MOST_TWINS; i++) move(&twins[i], &own[i], is_result[i]);
    const long allocations = allocation_count();
    OK(tb_model_call(model, entry, &call));
    CHECK(allocation_count() == allocations);

    int64_t live = 0, good = 0;
    for (int64_t cell = 0; cell < t.cells; cell++) {
        live += is_live(cell);
        good += is_valid(cell);
        CHECK(!t.flags || get(valid.view.dtype, address(&valid, cell, true, NULL)) == is_valid(cell));
    }
    CHECK(counts.rows_skipped == t.cells - live && counts.rows_rejected == live - good);
    for (size_t p = inputs; p < t.part_count; p++)
        if (values[p].memory) check_result(TB_PREDICT, &values[p]);
    for (size_t i = 0; i < MOST_TWINS; i++)
        if (is_result[i]) check_result(entry, &twins[i]);

    for (size_t i = 0; i < MOST_TWINS; i++) tb_free(twins[i].memory);
    for (size_t p = 0; p < t.part_count; p++) tb_free(values[p].memory);
    tb_free(where.memory);
    tb_free(valid.memory);
    OK(tb_model_close(&model));
}

void test_random_fields(void) {
    for (int i = 0; i < 240; i++) {
        choose_trial(i % 12 == 0);
        run_trial(TB_PREDICT);
    }
}

void test_random_derivatives(void) {
    for (int i = 0; i < 180; i++) {
        const tb_entry entry = (tb_entry)(TB_TANGENT + i % 3);
        choose_trial(entry == TB_JACOBIAN ? i == 2 : i % 30 < 3);
        run_trial(entry);
    }
}
