/* Owned tensors, as the rest of the core sees them. */
#ifndef TB_TENSOR_H
#define TB_TENSOR_H

#include "array.h"

typedef struct tb_owned {
    tb_array array;
    void (*release)(void *owner);
    void *owner;
    bool read_only;
} tb_owned;

/* Gives `owned` a handle in the empty *tensor. After a failure it is still the caller's. */
tb_status tb_tensor_adopt(const tb_owned *owned, tb_tensor *tensor);
/* Makes a dense tensor of the type and shape of `like`, in the empty *tensor; `view` describes it. */
tb_status tb_tensor_allocate(const tb_array *like, tb_tensor *tensor, tb_array *view);
/* Empties *tensor without running its deleter. */
tb_status tb_tensor_take(tb_tensor *tensor, tb_owned *owned);
tb_status tb_tensor_find(tb_tensor tensor, const tb_owned **owned);
/* Releases what *tensor holds, if anything, and stores `replacement` there. */
void tb_tensor_replace(tb_tensor *tensor, tb_tensor replacement);

#endif
