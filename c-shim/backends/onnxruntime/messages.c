/* Turns ONNX Runtime's failures into a cause and a remedy. */
#include "../operator_libraries.h"
#include "api.h"

#include <ctype.h>
#include <string.h>

/* The text after a word that is a place in the runtime's source, "gather.cc:83 ", or null for any other word. */
static const char *after_place(const char *word) {
    const char *end = word + strcspn(word, " \n"), *colon = end;
    while (colon > word && isdigit((unsigned char)colon[-1])) colon--;
    if (*end != ' ' || colon == end) return NULL;
    for (const char *const *suffix = (const char *const[]){".cc:", ".cpp:", ".h:", NULL}; *suffix; suffix++) {
        const size_t length = strlen(*suffix);
        if ((size_t)(colon - word) > length && strncmp(colon - length, *suffix, length) == 0) return end + 1;
    }
    return NULL;
}

/* Skips to a space outside all brackets. */
static const char *after_word(const char *text) {
    for (int depth = 0; *text && (depth || *text != ' '); text++)
        depth += (*text == '(' || *text == '[') - (*text == ')' || *text == ']');
    return text + (*text == ' ');
}

/* A file's name is followed by a function's; a whole path by a C++ signature. A failed condition may come next. */
static const char *after_function(const char *text, bool has_signature) {
    while (has_signature && text + strcspn(text, "(") >= after_word(text) && *text) text = after_word(text);
    text = after_word(text);
    while (strncmp(text, "const ", 6) == 0 || strncmp(text, "[with ", 6) == 0) text = after_word(text);
    const char *verdict = strstr(text, " was false. ");
    return verdict && isgraph((unsigned char)verdict[12]) ? verdict + 12 : text;
}

static void strip_noise(const char *text, char *reason, size_t room) {
    size_t length = 0;
    for (bool starts_word = true; *text && length + 1 < room;) {
        const char *rest = starts_word ? after_place(text) : NULL;
        if (rest) {
            text = after_function(rest, memchr(text, '/', (size_t)(rest - text)));
            continue;
        }
        starts_word = isspace((unsigned char)*text);
        reason[length++] = starts_word ? ' ' : *text;
        text++;
    }
    while (length && strchr(" .", reason[length - 1])) length--;
    reason[length] = '\0';
}

tb_status tb_ort_report(OrtStatus *failure, tb_error *error, tb_status status, const char *before, const char *after) {
    if (!failure) return TB_OK;
    char reason[900];
    strip_noise(tb_ort->GetErrorMessage(failure), reason, sizeof reason);
    tb_ort->ReleaseStatus(failure);
    if (strcmp(reason, "out of memory") == 0 || strstr(reason, "bad_alloc") ||
        strstr(reason, "Failed to allocate memory"))
        return tb_out_of_memory(error);
    return tb_fail(error, status, "%s (%s)%s", before, reason, after);
}

tb_status tb_ort_explain_load(OrtStatus *failure, tb_error *error) {
#define COMPILE "'tensorbridge compile' needs no runtime, and may take it as it is"
    const char *reason = tb_ort->GetErrorMessage(failure);
    const char *remedy = ". Export it again, with operators and types that ONNX Runtime has on the CPU.";
    if (tb_ort->GetErrorCode(failure) == ORT_INVALID_PROTOBUF)
        remedy = ". The file is damaged or cut short: copy or export it again.";
    else if (strstr(reason, "xternal"))
        remedy = ". Its weights are in another file, which must lie beside it, whole and under the same name.";
    else if (strstr(reason, "not a registered function/op"))
        remedy = ". " TB_NAME_THE_LIBRARY;
    else if (strstr(reason, "IR version"))
        remedy =
            ". 'tensorbridge compile' takes such a file, and its plan needs no runtime. Or use a newer ONNX Runtime.";
    else if (strstr(reason, "Opset") || strstr(reason, "opset"))
        remedy = ". " COMPILE ". Or export it for an older opset, or use a newer ONNX Runtime.";
    else if (tb_ort->GetErrorCode(failure) == ORT_NOT_IMPLEMENTED)
        remedy = ". It lacks that operator for these types. " COMPILE ".";
    return tb_ort_report(failure, error, TB_ERROR_FILE, "ONNX Runtime cannot load it", remedy);
}
