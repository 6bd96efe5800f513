// Plain LibTorch: from_blob, forward without gradients, and copy_. The two wrappers are made once, which flatters it.
#include "peer.h"

#include <ATen/Parallel.h>
#include <ATen/ops/from_blob.h>
#include <torch/csrc/jit/serialization/import.h>

namespace {
torch::jit::Module model;
at::Tensor x, y;

at::Tensor wrap(const peer_array *array) {
    const auto type = array->element_bytes == sizeof(double) ? at::kDouble : at::kFloat;
    return at::from_blob(array->data, at::IntArrayRef(array->shape, array->rank), type);
}
} // namespace

void peer_load(const char *path) {
    at::set_num_threads(1);
    model = torch::jit::load(path);
    model.eval();
}

void peer_bind(const peer_array *input, const peer_array *output) {
    x = wrap(input);
    y = wrap(output);
}

void peer_predict(const peer_array *, const peer_array *) {
    const at::NoGradGuard without_gradients;
    y.copy_(model.forward({x}).toTensor());
}
