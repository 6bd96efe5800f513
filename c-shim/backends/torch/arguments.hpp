// The arguments of a TorchScript method, whose types and shapes only the caller knows.
#pragma once

#include "program.hpp"

#include <torch/csrc/jit/ir/ir.h>

namespace tb {

// An argument, or a part of one: an input, a container of parts, or else a fixed value.
struct Argument {
    c10::TypePtr type;
    std::optional<size_t> input{};
    std::optional<std::vector<Argument>> parts{};
    c10::IValue key{}; // in a dictionary
    c10::IValue fixed{};

    c10::IValue value_from(std::vector<at::Tensor> &tensors) const;
    void for_each_input(const std::function<void(size_t)> &visit) const;
};

// The arguments after `self`. The inputs that they take are added to `inputs`, in the model's order.
std::vector<Argument> arguments_of(const c10::FunctionSchema &schema, const torch::jit::Graph &graph,
                                   const tb_options &options, std::vector<Input> &inputs);

} // namespace tb
