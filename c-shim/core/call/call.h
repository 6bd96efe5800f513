/* The doors to a call. From Fortran, messages have that language's subscripts. */
#ifndef TB_CALL_H
#define TB_CALL_H

#include "model/slices.h"

tb_status tb_predict_model(tb_model handle, const tb_argument *inputs, size_t input_count, const tb_argument *outputs,
                           size_t output_count, bool from_fortran);
tb_status tb_call_model(tb_model handle, tb_entry entry, const tb_call *call, bool from_fortran);

static inline bool tb_trains(tb_entry entry) {
    return entry >= TB_BACKWARD;
}

#endif
