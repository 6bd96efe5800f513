/* Random shapes, strides, kinds and alignments, against a plain loop. */
#include "harness.h"

#include "copy/copy.h"
#include "tensorbridge_backend.h"

typedef struct placed {
    tb_array array;
    unsigned char *block;
    size_t bytes;
} placed;

/* Lays the axes out in a random order, with gaps, steps and directions, at any byte. */
static placed place(tb_dtype dtype, int32_t rank, const int64_t *shape) {
    placed out = {.array = tb_dense_array(NULL, dtype, rank, shape)};
    int order[TB_MAX_RANK] = {0};
    const bool shuffled = random_below(2), loose = random_below(2);
    for (int i = 0; i < rank; i++) {
        const int other = shuffled ? (int)random_below(i + 1) : i;
        order[i] = order[other];
        order[other] = i;
    }
    int64_t stride = tb_dtype_size(dtype), first = random_below(2) ? 0 : random_below(64);
    const int64_t lead = first;
    for (int i = rank - 1; i >= 0; i--) {
        const int axis = order[i];
        if (loose && random_below(4) == 0) stride = random_below(2) ? 2 * stride : stride + random_below(9);
        const bool backwards = loose && random_below(4) == 0 && shape[axis];
        out.array.strides[axis] = backwards ? -stride : stride;
        if (backwards) first += stride * (shape[axis] - 1);
        stride *= shape[axis] ? shape[axis] : 1;
    }
    out.bytes = (size_t)(lead + stride);
    out.block = tb_alloc(out.bytes);
    memset(out.block, 0xa5, out.bytes);
    out.array.data = out.block + first;
    return out;
}

static unsigned char *element(const tb_array *array, int64_t index) {
    unsigned char *at = array->data;
    for (int32_t axis = array->rank - 1; axis >= 0; index /= array->shape[axis--])
        at += index % array->shape[axis] * array->strides[axis];
    return at;
}

static double read_real(const tb_array *array, int64_t index) {
    float narrow;
    double wide;
    if (array->dtype == TB_FLOAT64) return *(double *)memcpy(&wide, element(array, index), sizeof wide);
    return *(float *)memcpy(&narrow, element(array, index), sizeof narrow);
}

static void write_real(const tb_array *array, int64_t index, double value) {
    const float narrow = (float)value;
    if (array->dtype == TB_FLOAT64)
        memcpy(element(array, index), &value, sizeof value);
    else
        memcpy(element(array, index), &narrow, sizeof narrow);
}

static void fill(const tb_array *array) {
    for (int64_t i = 0; i < tb_element_count(array); i++) {
        if (array->dtype <= TB_FLOAT64)
            write_real(array, i, (double)random_below(1 << 30) / 7);
        else
            for (int64_t byte = 0; byte < tb_dtype_size(array->dtype); byte++)
                element(array, i)[byte] = (unsigned char)random_below(256);
    }
}

static placed twin_of(const placed *original) {
    placed twin = *original;
    twin.block = memcpy(tb_alloc(twin.bytes), original->block, twin.bytes);
    twin.array.data = twin.block + ((unsigned char *)original->array.data - original->block);
    return twin;
}

/* Whole blocks are compared, so a write between the elements is seen too. */
static void compare_and_free(placed *a, placed *b) {
    CHECK(memcmp(a->block, b->block, a->bytes) == 0);
    tb_free(a->block);
    tb_free(b->block);
}

static tb_dtype random_real(void) {
    return random_below(2) ? TB_FLOAT32 : TB_FLOAT64;
}

void test_random_copies(void) {
    static const int64_t longest[] = {0, 700, 70, 20, 8, 5, 4, 3};
    for (int trial = 0; trial < 4000; trial++) {
        const int32_t rank = (int32_t)random_below(TB_MAX_RANK + 1);
        int64_t shape[TB_MAX_RANK];
        for (int axis = 0; axis < rank; axis++) shape[axis] = random_below(50) ? 1 + random_below(longest[rank]) : 0;
        if (rank == 2 && trial % 5 == 0) shape[random_below(2)] += 300;
        if (rank == 1 && trial % 5 == 0)
            shape[0] += trial % 25 ? 20000 : 300000; /* long runs have loops of their own */
        const bool real = random_below(3);
        const tb_dtype dtype = real ? random_real() : (tb_dtype)(TB_INT8 + random_below(8));
        placed from = place(dtype, rank, shape), to = place(real ? random_real() : dtype, rank, shape);
        placed expected = twin_of(&to);
        fill(&from.array);
        for (int64_t i = 0; i < tb_element_count(&from.array); i++) {
            if (real)
                write_real(&expected.array, i, read_real(&from.array, i));
            else if (dtype == TB_BOOL)
                *element(&expected.array, i) = *element(&from.array, i) != 0;
            else
                memcpy(element(&expected.array, i), element(&from.array, i), (size_t)tb_dtype_size(dtype));
        }
        tb_copy_block(&to.array, &from.array, trial % 2 ? INT64_MAX : 0); /* large targets have kernels of their own */
        compare_and_free(&to, &expected);
        tb_free(from.block);
    }
}

void test_random_calls(void) {
    tb_model models[] = {load("doubler", false, false), load("doubler", true, false), load("fixed_batch", true, false)};
    for (int trial = 0; trial < 600; trial++) {
        const int64_t shape[] = {trial % 150 == 1 ? 40000 : random_below(40), WIDTH};
        placed x = place(random_real(), 2, shape), y = place(random_real(), 2, shape);
        fill(&x.array);
        placed unchanged = twin_of(&x), expected = twin_of(&y);
        for (int64_t i = 0; i < tb_element_count(&x.array); i++)
            write_real(&expected.array, i, 2 * (float)read_real(&x.array, i));
        OK(predict(models[trial % 3], x.array, y.array));
        compare_and_free(&x, &unchanged);
        compare_and_free(&y, &expected);
    }
    for (int i = 0; i < 3; i++) OK(tb_model_close(&models[i]));
}
