// Rewrites of TorchScript graphs. None changes a number that the model gives in evaluation mode.
#pragma once

#include <torch/csrc/jit/api/module.h>

namespace tb {

using GraphPointer = std::shared_ptr<torch::jit::Graph>;

// Every node, those of inner blocks too.
std::vector<torch::jit::Node *> nodes_of(torch::jit::Block *block);

// Whether the node is one of these operators, named without a namespace.
bool is_one_of(const torch::jit::Node *node, std::initializer_list<std::string_view> names);

// Whether the node runs code that its graph does not show.
bool is_opaque(const torch::jit::Node *node);

// The node's input that its schema calls `name`, or null.
torch::jit::Value *argument_of(const torch::jit::Node *node, const char *name);

// The method as one graph, in evaluation mode and on the CPU, without the branches that only training takes.
GraphPointer inference_graph(torch::jit::Module &module, const std::string &method);

// Makes the weights constants, and may have activations reuse their inputs' memory. For a model without state only.
void freeze(GraphPointer &graph, const torch::jit::Module &module, bool reuse_memory);

} // namespace tb
