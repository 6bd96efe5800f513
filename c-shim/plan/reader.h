/* What the files of this folder share: a cursor over a file's bytes, and the stages of reading. */
#ifndef TBP_READER_H
#define TBP_READER_H

#include "plan.h"

#include <string.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "Reading a plan needs a little-endian processor."
#endif

/* After the first fault, every read gives 0 and every list is empty. */
typedef struct tbp_reader {
    const unsigned char *at, *end;
    tbp_plan *plan;
    const char *fault; /* null while all is well */
    enum { TBP_DAMAGED, TBP_UNKNOWN_CODE, TBP_NO_MEMORY } fault_kind;
} tbp_reader;

void tbp_fail(tbp_reader *in, const char *fault);
tb_status tbp_status_of(const tbp_reader *in, tb_error *error);
tb_status tbp_damaged(tb_error *error, const char *cause);

const unsigned char *tbp_take(tbp_reader *in, uint64_t bytes);
int64_t tbp_read_int64(tbp_reader *in);
uint32_t tbp_read_below(tbp_reader *in, uint64_t limit);
/* For a code to which a later release may have added. */
uint32_t tbp_read_code(tbp_reader *in, uint32_t count, const char *what);
int32_t tbp_read_dtype(tbp_reader *in);
/* TBP_NONE, or an index below `limit`. */
uint32_t tbp_read_optional(tbp_reader *in, uint32_t limit);
uint32_t *tbp_read_indices(tbp_reader *in, uint32_t count, uint32_t limit);
const char *tbp_read_text(tbp_reader *in);
/* An item takes at least `least_bytes` of the file, which bounds what a false count can allocate. */
uint32_t tbp_read_count(tbp_reader *in, size_t least_bytes);
void *tbp_reserve(tbp_reader *in, size_t count, size_t size);

/* Finds the elements of a constant whose type, encoding and length are set. */
void tbp_read_elements(tbp_reader *in, tbp_constant *constant);
tb_status tbp_parse_entry(tbp_plan *plan, tbp_entry *entry, tb_error *error);
void tbp_read_steps(tbp_reader *in, tbp_entry *entry);

tb_status tbp_read_statements(tbp_plan *plan, tb_error *error);
/* Writes 64 digits and a null. */
void tbp_sha256(const unsigned char *bytes, size_t count, char *digits);

/* Each gives the fault, or null. */
const char *tbp_check_entry(const tbp_plan *plan, tbp_entry *entry);
const char *tbp_check_step(const tbp_plan *plan, const tbp_entry *entry, tbp_step *step);
const char *tbp_prove_step(const tbp_entry *entry, const tbp_step *step, const int64_t *sizes);

/* Whether it is a fixed view of a constant that is no state, which no loop moves, with some elements and no more than
 * the constant has. */
bool tbp_is_fixed_constant(const tbp_entry *entry, const tbp_step *step, const tbp_view *view);

/* False if the result is undefined, or does not fit. */
bool tbp_evaluate(const tbp_size *size, const int64_t *sizes, int64_t *result);

bool tbp_operator_takes(tbp_operator code, int32_t dtype);

#endif
