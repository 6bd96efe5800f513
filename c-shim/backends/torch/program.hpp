// A TorchScript file, ready to run.
#pragma once

#include "effects.hpp"

#include <torch/csrc/jit/api/module.h>
#include <torch/csrc/jit/runtime/interpreter.h>

namespace tb {

// It runs on the bare interpreter. `Module::forward` would check its arguments and take locks at each call, and
// recompile the graph after a few calls, so that later results could differ from the first.
class Program {
  public:
    explicit Program(const std::string &path);

    const c10::FunctionSchema &schema() const { return module.get_method("forward").function().getSchema(); }
    const Effects &effects() const { return found_effects; }

    // The arguments of `forward`: `self`, then each default, or None.
    torch::jit::Stack default_arguments() const;

    // Takes the arguments from the stack, and leaves it empty. Needs inference mode.
    c10::IValue run(torch::jit::Stack &stack) const;

  private:
    torch::jit::Module module;
    Effects found_effects;
    torch::jit::Code code;
};

} // namespace tb
