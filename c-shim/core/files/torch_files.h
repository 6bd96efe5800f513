/* Tells apart the kinds of file that PyTorch writes, which are all zip archives or pickles. */
#ifndef TB_TORCH_FILES_H
#define TB_TORCH_FILES_H

#include "files/identify.h"

/* Refuses a state_dict and a pickled module. What it does not recognise is TorchScript, for LibTorch to judge. */
tb_status tb_identify_torch_file(const char *path, tb_format *format);

#endif
