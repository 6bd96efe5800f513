#include "files/identify.h"

#include "files/torch_files.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define FORMATS "a SavedModel folder, a frozen graph (.pb), TorchScript (.pt), .pt2, .onnx, .tflite or .tbm"

typedef struct file_head {
    unsigned char bytes[512];
    size_t size;
} file_head;

static bool has_at(const file_head *head, size_t offset, const char *magic) {
    return head->size >= offset + strlen(magic) && memcmp(head->bytes + offset, magic, strlen(magic)) == 0;
}

static bool has_ending(const char *path, const char *ending) {
    const size_t length = strlen(path), wanted = strlen(ending);
    return length >= wanted && strcasecmp(path + length - wanted, ending) == 0;
}

static bool join(char *joined, const char *folder, const char *name) {
    return snprintf(joined, TB_PATH_MAX, "%s/%s", folder, name) < TB_PATH_MAX;
}

static bool holds(const char *folder, const char *name) {
    char path[TB_PATH_MAX];
    return join(path, folder, name) && tb_os_exists(path);
}

static tb_status refuse_unreadable(int cause) {
    char folder[TB_PATH_MAX];
    if (cause == TB_OS_NOT_PLAIN) return TB_FAIL(TB_ERROR_FILE, "it is not a plain file. Give " FORMATS ".");
    if (cause != ENOENT)
        return TB_FAIL(TB_ERROR_FILE, "it cannot be read (%s). Check the path and its permissions.",
                       tb_os_reason(cause));
    return TB_FAIL(TB_ERROR_FILE, "there is no such file or folder. Check the path; a relative one starts at %s.",
                   tb_os_real_path(".", folder) == 0 ? folder : "the working folder");
}

static const char *packing_of(const file_head *head) {
    static const struct {
        const char *magic, *command;
    } packings[] = {{"\x1f\x8b", "gunzip"}, {"BZh", "bunzip2"}, {"\3757zXZ", "unxz"}, {"\x28\xb5\x2f\xfd", "unzstd"}};
    for (size_t i = 0; i < sizeof packings / sizeof *packings; i++)
        if (has_at(head, 0, packings[i].magic)) return packings[i].command;
    return has_at(head, 257, "ustar") ? "tar -xf" : NULL;
}

static tb_status read_head(const char *path, file_head *head) {
    tb_os_file file;
    int64_t size;
    int cause = tb_os_open(path, &file, &size);
    if (cause) return refuse_unreadable(cause);
    head->size = (size_t)size < sizeof head->bytes ? (size_t)size : sizeof head->bytes;
    cause = tb_os_read(file, head->bytes, head->size, 0);
    tb_os_close(file);
    if (cause) return refuse_unreadable(cause);
    if (size == 0) return TB_FAIL(TB_ERROR_FILE, "it is empty. Copy or export the model again.");
    if (has_at(head, 0, "version https://git-lfs"))
        return TB_FAIL(TB_ERROR_FILE, "it is a Git LFS pointer, not the data itself. Run 'git lfs pull'.");
    return TB_OK;
}

static tb_status check_part(const char *folder, const char *name) {
    char path[TB_PATH_MAX];
    file_head head;
    const tb_status status = join(path, folder, name) ? read_head(path, &head) : refuse_unreadable(ENAMETOOLONG);
    if (status) tb_error_prepend("%s: ", name);
    return status;
}

typedef struct versions {
    const char *folder;
    unsigned long long highest;
    char newest[TB_PATH_MAX];
} versions;

/* Finds the highest numbered folder that holds a SavedModel, as TensorFlow Serving would. */
static void consider_version(const char *name, void *context) {
    versions *found = context;
    char path[TB_PATH_MAX];
    const unsigned long long version = strtoull(name, NULL, 10);
    if (name[strspn(name, "0123456789")] || version < found->highest) return;
    if (!join(path, found->folder, name) || !holds(path, "saved_model.pb")) return;
    found->highest = version;
    strcpy(found->newest, path);
}

static tb_status identify_folder(tb_model_file *file) {
    char *folder = file->path;
    versions found = {.folder = folder};
    const int cause = holds(folder, "saved_model.pb") ? 0 : tb_os_list(folder, consider_version, &found);
    if (cause) return refuse_unreadable(cause);
    if (*found.newest) strcpy(folder, found.newest);
    if (!holds(folder, "saved_model.pb")) {
        if (holds(folder, "model.weights.h5")) {
            file->format = TB_FORMAT_KERAS;
            return TB_OK;
        }
        if (holds(folder, "saved_model.pbtxt"))
            return TB_FAIL(TB_ERROR_FILE, "it is a SavedModel in text form. Export it again without as_text.");
        return TB_FAIL(TB_ERROR_FILE, "this folder holds no saved_model.pb. Give " FORMATS ".");
    }
    file->format = TB_FORMAT_SAVED_MODEL;
    TB_TRY(check_part(folder, "saved_model.pb"));
    static const char *const variables[] = {"variables/variables.index", "variables/variables.data-00000-of-00001"};
    for (size_t i = 0; i < sizeof variables / sizeof *variables; i++)
        if (holds(folder, variables[i])) TB_TRY(check_part(folder, variables[i]));
    return TB_OK;
}

static bool is_keras_archive(const file_head *head) {
    enum { FIRST_NAME = 30 };
    return has_at(head, FIRST_NAME, "metadata.json") || has_at(head, FIRST_NAME, "config.json") ||
           has_at(head, FIRST_NAME, "model.weights.h5");
}

static tb_status identify_file(tb_model_file *file) {
    file_head head;
    TB_TRY(read_head(file->path, &head));
    const bool zip = has_at(&head, 0, "PK\3\4");
    /* A protobuf has no magic number, but each kind starts with its own fields. */
    enum { FIELD_1_NUMBER = 0x08, FIELD_1_MESSAGE = 0x0a, FIELD_2_MESSAGE = 0x12, PICKLE = 0x80 };
    const unsigned char first = head.bytes[0];
    if (has_at(&head, 0, "\x89HDF") || (zip && (is_keras_archive(&head) || has_ending(file->path, ".keras"))))
        file->format = TB_FORMAT_KERAS;
    else if (has_at(&head, 4, "TFL3"))
        file->format = TB_FORMAT_TFLITE;
    else if (has_at(&head, 0, "\x89TBM"))
        file->format = TB_FORMAT_PLAN;
    else if (packing_of(&head))
        return TB_FAIL(TB_ERROR_FILE, "it is compressed or archived. Unpack it with '%s', and give the model in it.",
                       packing_of(&head));
    else if (!zip && has_ending(file->path, ".tbm"))
        file->format = TB_FORMAT_PLAN;
    else if (zip || first == PICKLE)
        return tb_identify_torch_file(file->path, &file->format);
    else if (has_at(&head, 0, "\x08\x01\x12") && !has_ending(file->path, ".onnx"))
        return TB_FAIL(TB_ERROR_FILE, "it is the graph of a SavedModel. Name it saved_model.pb, and put it beside its "
                                      "variables folder.");
    else if (first == FIELD_1_NUMBER)
        file->format = TB_FORMAT_ONNX;
    else if (first == FIELD_1_MESSAGE || first == FIELD_2_MESSAGE)
        file->format = TB_FORMAT_FROZEN_GRAPH;
    else
        return TB_FAIL(TB_ERROR_FILE, "it is damaged, or not a model. Give " FORMATS ".");
    return TB_OK;
}

tb_status tb_identify(const char *path, tb_model_file *file) {
    size_t length = strlen(path);
    if (length == 0) return TB_FAIL(TB_ERROR_FILE, "the path is empty. Give " FORMATS ".");
    if (length >= sizeof file->path) return refuse_unreadable(ENAMETOOLONG);
    while (length > 1 && strchr(TB_SEPARATORS, path[length - 1])) length--;
    memcpy(file->path, path, length);
    file->path[length] = '\0';
    if (tb_os_is_folder(file->path)) return identify_folder(file);
    const size_t name = tb_os_name_start(file->path);
    if (strcmp(file->path + name, "saved_model.pb") != 0) return identify_file(file);
    if (name)
        file->path[name - (name > 1)] = '\0';
    else
        strcpy(file->path, ".");
    return identify_folder(file);
}

tb_status tb_check_loadable(tb_format format) {
    if (format == TB_FORMAT_EXPORTED_PROGRAM)
        return TB_FAIL(TB_ERROR_FILE, "it is from torch.export, and runs as a plan. Load the file that this writes:\n"
                                      "  tensorbridge compile FILE -o net.tbm");
    if (format == TB_FORMAT_KERAS)
        return TB_FAIL(TB_ERROR_FILE, "it is a Keras file, which only Python can read. Load what one of these writes:\n"
                                      "  tensorbridge compile FILE -o net.tbm\n"
                                      "  tensorbridge convert FILE -o FOLDER");
    return TB_OK;
}

const char *tb_format_title(tb_format format) {
    static const char *const titles[] = {[TB_FORMAT_SAVED_MODEL] = "a SavedModel",
                                         [TB_FORMAT_FROZEN_GRAPH] = "a frozen graph",
                                         [TB_FORMAT_TORCHSCRIPT] = "TorchScript",
                                         [TB_FORMAT_ONNX] = "an ONNX model",
                                         [TB_FORMAT_TFLITE] = "a TFLite model",
                                         [TB_FORMAT_PLAN] = "a plan (.tbm)",
                                         [TB_FORMAT_EXPORTED_PROGRAM] = "a torch.export program",
                                         [TB_FORMAT_KERAS] = "a Keras file",
                                         [TB_FORMAT_AOT_INDUCTOR] = "an AOTInductor package"};
    return titles[format];
}
