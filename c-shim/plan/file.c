/* A file as a whole: its header, its constants, and where its entries lie. */
#include "reader.h"

#include <stdlib.h>

#define VERSION_AT 8
#define CHECKSUM_AT 12
#define CHECKED_FROM 16
#define HEADER_BYTES 24

/* CRC-32 as in zlib, eight bytes at a time. */
static uint32_t checksum_of(const unsigned char *bytes, size_t count) {
    uint32_t table[8][256], crc = UINT32_MAX;
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t remainder = byte;
        for (int bit = 0; bit < 64; bit++) {
            remainder = (remainder >> 1) ^ (-(remainder & 1) & 0xedb88320);
            if (bit % 8 == 7) table[bit / 8][byte] = remainder;
        }
    }
    for (; count >= 8; bytes += 8, count -= 8) {
        uint64_t word;
        memcpy(&word, bytes, sizeof word);
        word ^= crc;
        crc = table[7][word & 255] ^ table[6][word >> 8 & 255] ^ table[5][word >> 16 & 255] ^
              table[4][word >> 24 & 255] ^ table[3][word >> 32 & 255] ^ table[2][word >> 40 & 255] ^
              table[1][word >> 48 & 255] ^ table[0][word >> 56];
    }
    for (; count > 0; bytes++, count--) crc = (crc >> 8) ^ table[0][(crc ^ *bytes) & 255];
    return ~crc;
}

void tbp_seal(tbp_plan *plan) {
    memcpy(plan->file + CHECKED_FROM, &(uint64_t){plan->file_bytes}, sizeof(uint64_t));
    const uint32_t checksum = checksum_of(plan->file + CHECKED_FROM, plan->file_bytes - CHECKED_FROM);
    memcpy(plan->file + CHECKSUM_AT, &checksum, sizeof checksum);
}

uint32_t tbp_state_checksum(const tbp_plan *plan) {
    uint32_t checksum = 0;
    for (const tbp_constant *own = plan->constants; own < plan->constants + plan->constant_count; own++) {
        if (own->use == TBP_STATE)
            checksum = 33 * checksum + checksum_of(plan->file + own->at, tbp_constant_bytes(own));
    }
    return checksum;
}

static tb_status check_header(const unsigned char *header, uint64_t file_bytes, tb_error *error) {
    static const char magic[] = "\x89TBM\r\n\x1a\n";
    if (file_bytes < HEADER_BYTES) return tbp_damaged(error, "it is truncated, with not even a whole header");
    if (memcmp(header, magic, 8) != 0) {
        return tb_fail(error, TB_ERROR_FILE,
                       "it is not a .tbm plan, or its start is damaged. Make one with `tensorbridge compile`.");
    }
    uint32_t version;
    uint64_t stated_bytes;
    memcpy(&version, header + VERSION_AT, sizeof version);
    memcpy(&stated_bytes, header + CHECKED_FROM, sizeof stated_bytes);
    if (version > TBP_FORMAT_VERSION) {
        return tb_fail(error, TB_ERROR_FILE,
                       "the plan has format version %lu, which is newer than this library's %d. Upgrade tensorbridge, "
                       "or compile the model again with this version.",
                       (unsigned long)version, TBP_FORMAT_VERSION);
    }
    if (version == 0) return tbp_damaged(error, "its version is 0");
    if (stated_bytes == file_bytes) return TB_OK;
    char cause[128];
    snprintf(cause, sizeof cause, "it is %s, with %llu bytes where its header says %llu",
             file_bytes < stated_bytes ? "truncated" : "too long", (unsigned long long)file_bytes,
             (unsigned long long)stated_bytes);
    return tbp_damaged(error, cause);
}

static tb_status readable(int cause, tb_error *error) {
    if (!cause) return TB_OK;
    return tb_fail(error, TB_ERROR_FILE, "the plan cannot be read (%s). Check the path and its permissions.",
                   tb_os_reason(cause));
}

/* The header is checked first, so that a large file of another kind is not read. */
static tb_status fetch_open_file(tb_os_file file, tbp_plan *plan, tb_error *error) {
    unsigned char header[HEADER_BYTES];
    TB_TRY(readable(tb_os_read(file, header, plan->file_bytes < HEADER_BYTES ? 0 : HEADER_BYTES, 0), error));
    TB_TRY(check_header(header, plan->file_bytes, error));
    if (!(plan->file = malloc(plan->file_bytes))) return tb_out_of_memory(error);
    TB_TRY(readable(tb_os_read(file, plan->file, plan->file_bytes, 0), error));
    return check_header(plan->file, plan->file_bytes, error);
}

static tb_status fetch(const tb_backend_request *request, tbp_plan *plan, tb_error *error) {
    if (request->path) {
        tb_os_file file;
        int64_t size;
        TB_TRY(readable(tb_os_open(request->path, &file, &size), error));
        plan->file_bytes = (size_t)size;
        const tb_status status = fetch_open_file(file, plan, error);
        tb_os_close(file);
        return status;
    }
    TB_TRY(check_header(request->bytes, plan->file_bytes = request->byte_count, error));
    plan->file = (unsigned char *)request->bytes;
    plan->is_borrowed = true;
    return TB_OK;
}

static tb_status copy_file(tbp_plan *plan, tb_error *error) {
    unsigned char *copy = malloc(plan->file_bytes);
    if (!copy) return tb_out_of_memory(error);
    plan->file = memcpy(copy, plan->file, plan->file_bytes);
    plan->is_borrowed = false;
    return TB_OK;
}

/* Passes over a part that starts with its length, and gives where it lies. */
static size_t skip_part(tbp_reader *in, size_t *bytes) {
    *bytes = (size_t)tbp_read_int64(in);
    const size_t at = (size_t)(in->at - in->plan->file);
    tbp_take(in, *bytes);
    return at;
}

static void read_constant(tbp_reader *in, tbp_constant *constant) {
    constant->dtype = tbp_read_dtype(in);
    constant->encoding = tbp_read_code(in, TBP_ENCODING_COUNT, "an encoding of weights");
    constant->use = tbp_read_code(in, TBP_USE_COUNT, "a use of weights");
    constant->name = tbp_read_text(in);
    constant->length = 1;
    for (uint32_t axes = tbp_read_count(in, 4); axes > 0; axes--) {
        if (__builtin_mul_overflow(constant->length, tbp_read_below(in, UINT64_MAX), &constant->length))
            tbp_fail(in, "a constant has no proper length");
    }
    tbp_read_elements(in, constant);
}

static void read_contents(tbp_reader *in, tbp_plan *plan) {
    plan->constant_count = tbp_read_count(in, 20);
    plan->constants = tbp_reserve(in, plan->constant_count, sizeof(tbp_constant));
    for (uint32_t i = 0; i < plan->constant_count && !in->fault; i++) read_constant(in, &plan->constants[i]);
    plan->entry_count = tbp_read_count(in, 12);
    plan->entries = tbp_reserve(in, plan->entry_count, sizeof(tbp_entry));
    for (uint32_t i = 0; i < plan->entry_count && !in->fault; i++) {
        plan->entries[i].name = tbp_read_text(in);
        plan->entries[i].at = skip_part(in, &plan->entries[i].bytes);
    }
    plan->sections_at = (size_t)(in->at - plan->file);
    for (uint32_t sections = tbp_read_count(in, 12); sections > 0 && !in->fault; sections--) {
        tbp_read_text(in);
        skip_part(in, &(size_t){0});
    }
    if (in->at != in->end) tbp_fail(in, "bytes follow the last section");
    if (!in->fault && (plan->entry_count == 0 || strcmp(plan->entries->name, "predict") != 0))
        tbp_fail(in, "its first entry is not `predict`");
}

tb_status tbp_open(const tb_backend_request *request, tbp_plan *plan, tb_error *error) {
    TB_TRY(fetch(request, plan, error));
    const uint32_t checksum = checksum_of(plan->file + CHECKED_FROM, plan->file_bytes - CHECKED_FROM);
    if (memcmp(&checksum, plan->file + CHECKSUM_AT, sizeof checksum) != 0)
        return tbp_damaged(error, "its checksum does not match");
    memcpy(&plan->version, plan->file + VERSION_AT, sizeof plan->version);
    tbp_reader in = {.at = plan->file + HEADER_BYTES, .end = plan->file + plan->file_bytes, .plan = plan};
    if (plan->version > 1) {
        read_contents(&in, plan);
    } else if ((plan->entries = tbp_reserve(&in, plan->entry_count = 1, sizeof(tbp_entry)))) {
        *plan->entries = (tbp_entry){.name = "predict", .at = HEADER_BYTES, .bytes = plan->file_bytes - HEADER_BYTES};
    }
    TB_TRY(tbp_status_of(&in, error));
    TB_TRY(tbp_parse_entry(plan, plan->entries, error));
    TB_TRY(tbp_read_statements(plan, error));
    tbp_sha256(plan->file, plan->file_bytes, plan->sha256);
    const bool may_borrow = request->ranks && !request->ranks->saves && !plan->is_stateful;
    return plan->is_borrowed && !may_borrow ? copy_file(plan, error) : TB_OK;
}

tb_status tbp_read_entry(tbp_plan *plan, const char *name, const tbp_entry **entry, tb_error *error) {
    *entry = NULL;
    for (tbp_entry *found = plan->entries; found < plan->entries + plan->entry_count; found++) {
        if (strcmp(found->name, name) != 0) continue;
        if (!found->sizes) TB_TRY(tbp_parse_entry(plan, found, error));
        *entry = found;
        break;
    }
    return TB_OK;
}

void tbp_drop_file(tbp_plan *plan) {
    if (!plan->is_borrowed) free(plan->file);
    plan->file = NULL;
}

void tbp_close(tbp_plan *plan) {
    tbp_drop_file(plan);
    tbp_free_all(plan->allocations);
}
