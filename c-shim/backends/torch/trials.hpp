// Finds a model's outputs by running it on made-up inputs.
#pragma once

#include "arguments.hpp"
#include "outputs.hpp"
#include "program.hpp"

namespace tb {

// The state of `program` is left alone: a model that has any is tried on fresh loads of `path`.
// A batch that `inputs` leave free, and the model does not, is fixed in them. Needs inference mode.
std::vector<Output> find_outputs(const Program &program, const std::string &path, std::vector<Input> &inputs,
                                 const tb_options &options);

} // namespace tb
