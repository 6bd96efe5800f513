// What a graph may do besides computing its results.
#pragma once

#include <torch/csrc/jit/ir/ir.h>

namespace tb {

struct Effects {
    std::vector<bool> writes, keeps; // for each argument of `forward` after `self`
    bool has_state = false;          // one call can affect the next
    bool needs_dense_inputs = false; // an operator depends on strides, as `view` does
    bool shapes_follow_data = false; // an operator's shape can depend on values, as that of `nonzero` does
};

Effects effects_of(torch::jit::Graph &graph);

} // namespace tb
