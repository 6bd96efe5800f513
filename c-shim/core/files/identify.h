/* Finds out what a model's path names, from its content. */
#ifndef TB_IDENTIFY_H
#define TB_IDENTIFY_H

#include "error.h"
#include "platform/platform.h"

#include <limits.h>

typedef enum tb_format {
    TB_FORMAT_SAVED_MODEL,
    TB_FORMAT_FROZEN_GRAPH,
    TB_FORMAT_TORCHSCRIPT,
    TB_FORMAT_ONNX,
    TB_FORMAT_TFLITE,
    TB_FORMAT_PLAN,
    TB_FORMAT_EXPORTED_PROGRAM, /* only the command line reads this and the next */
    TB_FORMAT_KERAS,
    TB_FORMAT_AOT_INDUCTOR
} tb_format;

typedef struct tb_model_file {
    tb_format format;
    char path[TB_PATH_MAX]; /* the file, or a SavedModel's own folder */
} tb_model_file;

tb_status tb_identify(const char *path, tb_model_file *file);
/* Refuses a format that no back end takes, with the command that makes one that does. */
tb_status tb_check_loadable(tb_format format);
/* "an ONNX model" */
const char *tb_format_title(tb_format format);

#endif
