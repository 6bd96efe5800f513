#include "files/identify.h"

#include "files/torch_files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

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
    return snprintf(joined, PATH_MAX, "%s/%s", folder, name) < PATH_MAX;
}

static bool holds(const char *folder, const char *name) {
    char path[PATH_MAX];
    return join(path, folder, name) && access(path, F_OK) == 0;
}

static tb_status refuse_unreadable(int cause) {
    char folder[PATH_MAX], text[128];
    if (cause != ENOENT)
        return TB_FAIL(TB_ERROR_FILE, "it cannot be read (%s). Check the path and its permissions.",
                       strerror_r(cause, text, sizeof text));
    return TB_FAIL(TB_ERROR_FILE, "there is no such file or folder. Check the path; a relative one starts at %s.",
                   getcwd(folder, sizeof folder) ? folder : "the working folder");
}

static tb_status read_head(const char *path, file_head *head) {
    /* Opening a pipe would otherwise wait for ever. */
    const int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (file < 0) return refuse_unreadable(errno);
    struct stat status;
    const bool regular = fstat(file, &status) == 0 && S_ISREG(status.st_mode);
    const ssize_t size = regular ? read(file, head->bytes, sizeof head->bytes) : -1;
    close(file);
    if (size < 0) return TB_FAIL(TB_ERROR_FILE, "it is not a plain file. Give " FORMATS ".");
    head->size = (size_t)size;
    if (size == 0) return TB_FAIL(TB_ERROR_FILE, "it is empty. Copy or export the model again.");
    if (has_at(head, 0, "version https://git-lfs"))
        return TB_FAIL(TB_ERROR_FILE, "it is a Git LFS pointer, not the data itself. Run 'git lfs pull'.");
    return TB_OK;
}

static tb_status check_part(const char *folder, const char *name) {
    char path[PATH_MAX];
    file_head head;
    const tb_status status = join(path, folder, name) ? read_head(path, &head) : refuse_unreadable(ENAMETOOLONG);
    if (status) tb_error_prepend("%s: ", name);
    return status;
}

/* Moves to the highest numbered folder that holds a SavedModel, as TensorFlow Serving would. */
static bool enter_newest_version(char *folder) {
    DIR *listing = opendir(folder);
    if (!listing) return false;
    char newest[PATH_MAX] = "", path[PATH_MAX];
    unsigned long long highest = 0;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        if (entry->d_name[strspn(entry->d_name, "0123456789")]) continue;
        const unsigned long long version = strtoull(entry->d_name, NULL, 10);
        if (version < highest || !join(path, folder, entry->d_name) || !holds(path, "saved_model.pb")) continue;
        highest = version;
        strcpy(newest, path);
    }
    closedir(listing);
    if (*newest) strcpy(folder, newest);
    return *newest;
}

static tb_status identify_folder(tb_model_file *file) {
    char *folder = file->path;
    if (access(folder, R_OK | X_OK) != 0) return refuse_unreadable(errno);
    if (!holds(folder, "saved_model.pb") && !enter_newest_version(folder)) {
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
    else if (has_at(&head, 0, "\x89TBM") || has_ending(file->path, ".tbm"))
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
    while (length > 1 && path[length - 1] == '/') length--;
    memcpy(file->path, path, length);
    file->path[length] = '\0';
    struct stat status;
    if (stat(file->path, &status) != 0) return refuse_unreadable(errno);
    if (S_ISDIR(status.st_mode)) return identify_folder(file);
    char *slash = strrchr(file->path, '/');
    if (strcmp(slash ? slash + 1 : file->path, "saved_model.pb") != 0) return identify_file(file);
    if (slash)
        slash[slash == file->path] = '\0';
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
