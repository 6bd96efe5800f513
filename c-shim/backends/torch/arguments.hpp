// The arguments of `forward`, whose types and shapes only the caller knows.
#pragma once

#include "tensorbridge_backend.h"

#include <ATen/core/Tensor.h>
#include <ATen/core/function_schema.h>

namespace tb {

struct Input {
    std::string name;
    size_t position;    // among the arguments of `forward`, where `self` is 0
    c10::TypeKind kind; // a tensor, or a float, int or bool that the caller passes as a scalar
    tb_spec spec;       // without its name
};

// The arguments that the caller will pass, in the model's order.
std::vector<Input> inputs_of(const c10::FunctionSchema &schema, const tb_options &options);

// What `forward` takes for this tensor.
c10::IValue argument_from(const Input &input, at::Tensor tensor);

c10::ScalarType scalar_type_of(int32_t dtype);
// TB_UNKNOWN_DTYPE for a type that cannot be passed.
int32_t dtype_of(c10::ScalarType type);

} // namespace tb
