// A library with one custom operator.
#include <ATen/core/Tensor.h>
#include <torch/library.h>

TORCH_LIBRARY(physics, library) {
    library.def("twice", [](const at::Tensor &x) { return x.add(x); });
}
