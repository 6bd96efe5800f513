#pragma once

#include "graph.hpp"

namespace tb {

// A graph that gives results of the same shapes, whatever the values of its inputs. An operator that fails is given
// harmless values, and nothing is raised on account of values. It must not outlive `graph`.
GraphPointer forgiving_copy(torch::jit::Graph &graph);

} // namespace tb
