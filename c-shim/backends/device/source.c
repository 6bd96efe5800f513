/* Writes a plan's program: for each distinct step, some macros and then a template from kernels/. Extents, strides and
 * offsets are arguments, so most layers share a kernel, and no call compiles one. */
#include "form.h"
#include "kernel_texts.h"
#include "model.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const char *const TEMPLATES[TBP_STEP_KIND_COUNT] = {
    [TBP_MAP] = map_text,         [TBP_REDUCE] = reduce_text,      [TBP_PRODUCT] = product_text,
    [TBP_GATHER] = gather_text,   [TBP_SCATTER] = scatter_text,    [TBP_IOTA] = iota_text,
    [TBP_SORT] = sort_text,       [TBP_RANDOM] = random_text,      [TBP_TREES] = trees_text,
    [TBP_FOURIER] = fourier_text, [TBP_ATTENTION] = attention_text};

static const char *const TYPES[] = {
    [TB_FLOAT32] = "float", [TB_FLOAT64] = "double", [TB_INT8] = "signed char", [TB_INT16] = "short",
    [TB_INT32] = "int",     [TB_INT64] = "long",     [TB_UINT8] = "uchar",      [TB_BOOL] = "uchar"};

static const char *family_of(int32_t dtype) {
    return tbp_is_real(dtype) ? "REAL" : "INTEGER";
}

/* Starts a macro on a new line. More may be written after it. */
__attribute__((format(printf, 3, 4))) static void define(FILE *out, const char *name, const char *format, ...) {
    fprintf(out, "\n#undef %s\n#define %s ", name, name);
    va_list arguments;
    va_start(arguments, format);
    vfprintf(out, format, arguments);
    va_end(arguments);
}

/* What stands before a value in brackets to convert it, where C's own assignment would not do. */
static const char *conversion(int32_t from, int32_t to) {
    if (from == TB_BOOL || to == TB_BOOL) return "0 != ";
    if (tbp_is_real(from) && !tbp_is_real(to)) return to == TB_INT64 ? "TRUNCATED64" : "TRUNCATED32";
    return "";
}

static void write_constant(FILE *out, int32_t dtype, const tbp_term *term) {
    const union {
        float real;
        uint32_t bits;
    } single = {dtype == TB_FLOAT32 ? (float)term->real : 0};
    if (dtype == TB_FLOAT32)
        fprintf(out, "as_float(0x%" PRIx32 "u)", single.bits);
    else
        fprintf(out, "%s((long)0x%" PRIx64 "ul)", dtype == TB_FLOAT64 ? "as_double" : "", (uint64_t)term->integer);
}

static void write_input(FILE *out, const tbp_entry *entry, const tbp_step *step, uint32_t input) {
    const uint32_t view = input + (step->kind == TBP_MAP ? 1 : step->kind == TBP_PRODUCT ? TBP_RIGHT : TBP_VALUES);
    if (step->kind != TBP_MAP && input == 0)
        fputs("sum", out);
    else
        fprintf(out, "%s(view%u[at[%u]])", conversion(tbp_dtype_of(entry, &step->views[view]), step->dtype), view,
                view);
}

static void define_formula(FILE *out, const tbp_entry *entry, const tbp_step *step) {
    uint32_t extra = TBD_FIXED_EXTRAS;
    define(out, "FORMULA", " ");
    for (uint32_t i = 0; i < step->term_count; i++) {
        const tbp_term *term = &step->terms[i];
        fprintf(out, "const NUMBER t%u = ", i);
        switch (term->kind) {
        case TBP_TERM_INPUT: write_input(out, entry, step, term->index); break;
        case TBP_TERM_CONSTANT: write_constant(out, step->dtype, term); break;
        case TBP_TERM_SIZE: fprintf(out, "layout.extra[%u]", extra++); break;
        default:
            fprintf(out, "%s_%s(", family_of(step->dtype), tbp_operator_name(term->index));
            for (int k = 0; k < tbp_arity(term->index); k++) fprintf(out, "%st%u", k ? ", " : "", term->operands[k]);
            fputc(')', out);
        }
        fputs("; \\\n", out);
    }
    fprintf(out, "%s = %s(t%u);", step->kind == TBP_ATTENTION ? "sum" : "view0[at[0]]",
            conversion(step->dtype, tbp_dtype_of(entry, step->views)), step->term_count - 1);
}

static void define_combiner(FILE *out, int32_t dtype, tbp_combiner combiner) {
    static const char *const operators[] = {"add", "multiply", "min", "max"};
    static const char *const identities[][2] = {
        {"0", "0"}, {"1", "1"}, {"HIGHEST_LONG", "INFINITE"}, {"LOWEST_LONG", "-INFINITE"}};
    if (combiner == TBP_BY_REPLACING) {
        define(out, "COMBINE", "SECOND");
    } else {
        define(out, "COMBINE", "%s_%s", family_of(dtype), operators[combiner]);
        define(out, "IDENTITY", "%s", identities[combiner][tbp_is_real(dtype)]);
    }
}

static void define_product(FILE *out, const tbp_step *step, const tbd_form *form, tbd_tile tile) {
    define(out, "ROW_AXIS", "%u", step->product.batch_rank);
    define(out, "COLUMN_AXIS", "%u", form->column_axis);
    define(out, "RIGHT_AXIS", "%u", form->right_axis);
    define(out, "EACH_ROW", "%d", tile.each_row);
    define(out, "EACH_COLUMN", "%d", tile.each_column);
    define(out, "SLICE", "%d", tile.slice);
    define(out, "FACTOR", "%s", step->product.rounds_to_bfloat16 ? "nearest_bfloat16" : "");
}

static void define_step(FILE *out, const tbp_entry *entry, const tbp_step *step, int variant) {
    const tbd_form form = tbd_form_of(step);
    define(out, "NUMBER", "%s", TYPES[step->dtype]);
    define(out, "VIEWS", "%u", step->view_count);
    define(out, "AXES", "%u", form.axes);
    define(out, "EXTRAS", "%u", form.extras);
    define(out, "BUFFERS", "GLOBAL %s *view0", TYPES[tbp_dtype_of(entry, step->views)]);
    for (uint32_t i = 1; i < step->view_count; i++)
        fprintf(out, ", GLOBAL const %s *view%u", TYPES[tbp_dtype_of(entry, &step->views[i])], i);
    if (form.has_workspace) fputs(", GLOBAL long *workspace", out);
    if (form.draws) fputs(", GLOBAL const long *ids", out);
    if (form.has_scratch) fputs(", GLOBAL NUMBER *scratch", out);
    define(out, "FAIL", "%s", step->can_fail ? "REPORT" : "IGNORE");
    if (step->term_count) define_formula(out, entry, step);
    switch (step->kind) {
    case TBP_PRODUCT: define_product(out, step, &form, tbd_tile_of(entry, step, variant == TBD_LARGE_TILES)); break;
    case TBP_REDUCE:
        define_combiner(out, step->dtype, step->reduce.combiner);
        define(out, "PARTIALS_AT", "%zu", offsetof(tbd_workspace, partials) / sizeof(int64_t));
        define(out, "TERM_AXIS", "%u", step->views->rank);
        if (step->view_count == 2)
            define(out, "TERM", "view1[at[1]]");
        else
            define(out, "TERM", "%s_multiply(view1[at[1]], view2[at[2]])", family_of(step->dtype));
        break;
    case TBP_SCATTER: define_combiner(out, step->dtype, step->lookup.combiner); __attribute__((fallthrough));
    case TBP_GATHER: define(out, "OUTSIDE", "%u", step->lookup.indexing); break;
    case TBP_ATTENTION:
        define(out, "FEATURES", "%" PRId64, entry->fixed[step->views[TBP_QUERIES].shape[step->views->rank - 1]]);
        define(out, "WIDTH", "%" PRId64, entry->fixed[step->views->shape[step->views->rank - 1]]);
        define(out, "SPARES_BLIND", "%u", step->attention.spares_blind);
        break;
    case TBP_SORT: define(out, "FALLS", "%u", step->sort.is_falling); break;
    case TBP_FOURIER:
        define(out, "IS_INVERSE", "%u", step->fourier.is_inverse);
        define(out, "NORM", "%u", step->fourier.norm);
        define(out, "LAST_VIEW", "view%u", step->view_count - 1);
        break;
    default: break;
    }
    fprintf(out, "\n/* %s, variant %d */\n", tbp_step_name(step->kind), variant);
}

typedef struct program {
    FILE *out;
    char **definitions; /* of each kernel */
    uint32_t kernel_count;
} program;

/* Finds the step's kernel, or adds it. False if memory is short. */
static bool find_kernel(program *self, const tbp_entry *entry, const tbp_step *step, int variant, uint32_t *kernel) {
    char *text = NULL;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    if (!out) return false;
    define_step(out, entry, step, variant);
    const bool is_whole = !(ferror(out) | fclose(out));
    for (*kernel = 0; is_whole && *kernel < self->kernel_count && strcmp(self->definitions[*kernel], text);) ++*kernel;
    if (!is_whole || *kernel < self->kernel_count) {
        free(text);
        return is_whole;
    }
    self->definitions[self->kernel_count++] = text;
    define(self->out, "NAME", "step%u", *kernel);
    define(self->out, "LAYOUT", "layout%u", *kernel);
    fprintf(self->out, "%sDECLARE_LAYOUT;\n%s", text, variant == TBD_NO_TILES ? untiled_text : TEMPLATES[step->kind]);
    return true;
}

static bool write_entry(program *self, tbd_entry *entry) {
    for (uint32_t i = 0; i < entry->planned->step_count; i++) {
        const tbp_step *step = &entry->planned->steps[i];
        for (int variant = 0; variant < TBD_VARIANT_COUNT && TEMPLATES[step->kind]; variant++)
            if (tbd_has_variant(entry->planned, step, variant) &&
                !find_kernel(self, entry->planned, step, variant, &entry->kernels[i][variant]))
                return false;
    }
    return true;
}

tb_status tbd_write_source(tbd_model *model, char **source, uint32_t *kernel_count, tb_error *error) {
    size_t length, most_kernels = 1;
    for (int i = 0; i < TBD_ENTRY_COUNT; i++)
        if (model->entries[i].planned)
            most_kernels += (size_t)TBD_VARIANT_COUNT * model->entries[i].planned->step_count;
    program self = {open_memstream(source, &length), calloc(most_kernels, sizeof(char *)), 0};
    bool is_whole = self.out && self.definitions;
    if (is_whole) fprintf(self.out, "#define GROUP %d\n%s%s", TBD_GROUP, common_text, operators_text);
    for (int i = 0; i < TBD_ENTRY_COUNT && is_whole; i++)
        if (model->entries[i].planned) is_whole = write_entry(&self, &model->entries[i]);
    if (self.out && (ferror(self.out) | fclose(self.out))) is_whole = false;
    for (uint32_t i = 0; i < self.kernel_count; i++) free(self.definitions[i]);
    free(self.definitions);
    *kernel_count = self.kernel_count;
    return is_whole ? TB_OK : tb_out_of_memory(error);
}
