/* Writes what a model is given, and what it gives, to .npy files. */
#ifndef TB_RECORD_H
#define TB_RECORD_H

#include "model/model.h"

/* Counts a call, and says whether to record it. Takes null. */
bool tb_record_wants_call(tb_recorder *recorder);
/* Appends one run of the back end: an array for each variable. Those of outputs that the caller left out are not read.
 */
tb_status tb_record(const tb_loaded *model, const tb_array *arrays);
void tb_recorder_free(tb_recorder *recorder);

#endif
