// A graph's inputs and outputs as the caller sees them. A quantised one is float32, converted by its scale.
#pragma once

#include "tflite.hpp"

namespace tb {

bool is_quantised(const LiteTensor &tensor);

// Its name is one of the tensor's strings: a key if the caller expects that, so that a module which was generated from
// a SavedModel loads the converted file too.
tb_backend_tensor describe_port(const LiteTensor &tensor, bool free_batch, const tb_spec *expected,
                                size_t expected_count);

void quantise(const LiteTensor &tensor, const float *from, void *to, int64_t count);
void dequantise(const LiteTensor &tensor, const void *from, float *to, int64_t count);

// Arm NN aborts if it has to quantise a NaN.
void refuse_nan(const LiteTensor &tensor, const float *values, int64_t count);

} // namespace tb
