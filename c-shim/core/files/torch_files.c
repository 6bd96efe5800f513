#include "files/torch_files.h"

#include <stdlib.h>
#include <string.h>

#define EXPORT                                                                                                         \
    "\n  program = torch.export.export(model.eval(), (x,), dynamic_shapes=({0: torch.export.Dim.AUTO},))\n"            \
    "  torch.export.save(program, 'model.pt2')\n"                                                                      \
    "where x is an input of two rows or more. Then run\n"                                                              \
    "  tensorbridge compile model.pt2 -o model.tbm"

/* An archive starts with its pickle, which is not compressed, and ends with its list of files. */
enum { END_BYTES = 4 << 20 };

typedef struct part {
    const char *bytes;
    size_t size;
} part;

/* The first place at or after `from` that has these words, or null. */
static const char *find(part text, const char *from, const char *words) {
    const size_t length = strlen(words);
    for (const char *end = text.bytes + text.size; (from = memchr(from, *words, (size_t)(end - from))); from++)
        if ((size_t)(end - from) >= length && memcmp(from, words, length) == 0) return from;
    return NULL;
}

static bool holds(part text, const char *words) {
    return find(text, text.bytes, words);
}

/* Whether a name in the archive's list holds these words. */
static bool lists(part tail, const char *words) {
    enum { NAME_LENGTH = 28, NAME = 46 };
    const char *end = tail.bytes + tail.size;
    for (const char *at = tail.bytes; (at = find(tail, at, "PK\1\2")) && end - at > NAME; at++) {
        const size_t length = (unsigned char)at[NAME_LENGTH] + 256u * (unsigned char)at[NAME_LENGTH + 1];
        if (length <= (size_t)(end - at - NAME) && holds((part){at + NAME, length}, words)) return true;
    }
    return false;
}

static tb_status classify(part head, part tail, tb_format *format) {
    const bool is_zip = holds((part){head.bytes, 2}, "PK");
    *format = TB_FORMAT_TORCHSCRIPT;
    if (lists(tail, "data/aotinductor/"))
        *format = TB_FORMAT_AOT_INDUCTOR;
    else if (lists(tail, "archive_format") || lists(tail, "serialized_exported_program"))
        *format = TB_FORMAT_EXPORTED_PROGRAM;
    else if (lists(tail, "/constants.pkl") || (is_zip && !holds(tail, "PK\5\6"))) /* LibTorch tells of a cut */
        return TB_OK;
    else if (lists(tail, "/model.json") && lists(tail, "/version"))
        return TB_FAIL(TB_ERROR_FILE,
                       "it is TorchScript from PyTorch 1.2 or older, which LibTorch no longer reads. Save "
                       "it again with a version from 1.3 to 1.13:\n"
                       "  torch.jit.save(torch.jit.load(FILE), 'model.pt')");
    else if (is_zip && !lists(tail, "/data.pkl") && !lists(tail, "/version"))
        return TB_FAIL(TB_ERROR_FILE, "it is a zip archive. Unpack it with 'unzip', and give the model in it.");
    else if (holds(head, "_forward_hooks"))
        return TB_FAIL(TB_ERROR_FILE, "it is a pickled Python module, which only Python can run. Export it where its "
                                      "class is defined:\n"
                                      "  model = torch.load(FILE, map_location='cpu', weights_only=False)" EXPORT);
    else if (holds(head, "torch._utils"))
        return TB_FAIL(TB_ERROR_FILE,
                       "it is a state_dict or a checkpoint, which holds weights but no network. Make the "
                       "model in Python, and export it:\n"
                       "  model.load_state_dict(torch.load(FILE, map_location='cpu'))" EXPORT);
    return TB_OK;
}

tb_status tb_identify_torch_file(const char *path, tb_format *format) {
    tb_os_file file;
    int64_t size;
    const int cause = tb_os_open(path, &file, &size);
    if (cause) return TB_FAIL(TB_ERROR_FILE, "it cannot be read (%s).", tb_os_reason(cause));
    const size_t count = size < END_BYTES ? (size_t)size : END_BYTES;
    char *bytes = calloc(2, count + 1);
    /* What cannot be read stays 0, and is left for LibTorch to explain. */
    if (bytes) tb_os_read(file, bytes, count, 0);
    if (bytes) tb_os_read(file, bytes + count, count, size - (int64_t)count);
    tb_os_close(file);
    if (!bytes) return TB_OUT_OF_MEMORY();
    const part head = {bytes, count}, tail = {bytes + count, count};
    const tb_status status = classify(head, tail, format);
    free(bytes);
    return status;
}
