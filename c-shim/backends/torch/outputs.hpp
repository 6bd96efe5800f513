// The tensors in what `forward` returns: a tensor, or tuples, lists and dictionaries of them.
#pragma once

#include "tensorbridge_backend.h"

#include <ATen/core/Tensor.h>
#include <ATen/core/ivalue.h>

namespace tb {

struct Output {
    std::string name;
    std::vector<c10::IValue> path; // the indices and keys that lead to it
    tb_spec spec;                  // without its name
    std::string unsupported;       // empty, or what it is
};

// The outputs in one result, with the shapes that they have there.
std::vector<Output> outputs_in(const c10::IValue &result);

// The output in a later result, in plain strided memory. Throws unless it still has its type.
at::Tensor find_output(const c10::IValue &result, const Output &output);

// Whether anything but this one reference leads to the tensor's memory, or its elements to each other's.
bool is_shared(const at::Tensor &tensor);

// Gives the core this reference to the tensor.
void hand_over(at::Tensor tensor, tb_backend_output &output);

} // namespace tb
