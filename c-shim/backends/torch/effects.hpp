// What a graph may do besides computing its results.
#pragma once

#include "program.hpp"

#include <torch/csrc/jit/ir/ir.h>

namespace tb {

struct Effects {
    std::vector<bool> writes, keeps; // for each argument after `self`
    Traits traits;
};

Effects effects_of(torch::jit::Graph &graph);

} // namespace tb
