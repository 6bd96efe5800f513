// Finds a model's outputs by running it on made-up inputs.
#pragma once

#include "outputs.hpp"
#include "program.hpp"

namespace tb {

// The state of `program` is left alone: a model that has any is tried on what `reload` gives.
// A batch that its inputs leave free, and the model does not, is fixed in them.
std::vector<Output> find_outputs(Program &program, const std::function<ProgramPointer()> &reload,
                                 const tb_options &options);

} // namespace tb
