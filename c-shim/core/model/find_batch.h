/* Finds, at the load, which tensors carry the batch. A free axis 0 may as well be the length of a lookup table. */
#ifndef TB_FIND_BATCH_H
#define TB_FIND_BATCH_H

#include "model/model.h"

/* `declared` says that the specs' symbols are the caller's. With independent_rows, a fixed batch is freed. */
tb_status tb_find_batch(tb_loaded *model, bool declared);

#endif
