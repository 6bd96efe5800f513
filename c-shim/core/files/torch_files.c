#include "files/torch_files.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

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

static bool holds(part text, const char *words) {
    return memmem(text.bytes, text.size, words, strlen(words)) != NULL;
}

/* Whether a name in the archive's list holds these words. */
static bool lists(part tail, const char *words) {
    enum { NAME_LENGTH = 28, NAME = 46 };
    const char *end = tail.bytes + tail.size;
    for (const char *at = tail.bytes; (at = memmem(at, (size_t)(end - at), "PK\1\2", 4)) && end - at > NAME; at++) {
        const size_t length = (unsigned char)at[NAME_LENGTH] + 256u * (unsigned char)at[NAME_LENGTH + 1];
        if (length <= (size_t)(end - at - NAME) && holds((part){at + NAME, length}, words)) return true;
    }
    return false;
}

static tb_status classify(part head, part tail, tb_format *format) {
    *format = TB_FORMAT_TORCHSCRIPT;
    if (lists(tail, "data/aotinductor/"))
        *format = TB_FORMAT_AOT_INDUCTOR;
    else if (lists(tail, "archive_format") || lists(tail, "serialized_exported_program"))
        *format = TB_FORMAT_EXPORTED_PROGRAM;
    else if (lists(tail, "/constants.pkl") || (holds((part){head.bytes, 2}, "PK") && !lists(tail, "/data.pkl")))
        return TB_OK;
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

static part read_part(int file, char *bytes, off_t offset) {
    const ssize_t size = pread(file, bytes, END_BYTES, offset);
    return (part){bytes, size > 0 ? (size_t)size : 0};
}

tb_status tb_identify_torch_file(const char *path, tb_format *format) {
    char *bytes = calloc(2, END_BYTES);
    if (!bytes) return TB_OUT_OF_MEMORY();
    const int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    const off_t size = lseek(file, 0, SEEK_END);
    const part head = read_part(file, bytes, 0);
    const part tail = size > END_BYTES ? read_part(file, bytes + END_BYTES, size - END_BYTES) : head;
    if (file >= 0) close(file);
    const tb_status status = classify(head, tail, format);
    free(bytes);
    return status;
}
