// A method of a TorchScript file.
#pragma once

#include "arguments.hpp"
#include "graph.hpp"

#include <torch/csrc/jit/runtime/interpreter.h>

namespace tb {

// It runs on the bare interpreter. `Module::forward` would check its arguments and take locks at each call, and
// recompile the graph after a few calls, so that later results could differ from the first.
class Script : public Program {
  public:
    Script(const std::string &path, const tb_options &options);

    c10::IValue run(std::vector<at::Tensor> &tensors, std::vector<c10::IValue> &stack) const override;
    void forgive_values() override;
    std::string remedy_for(const std::string &reason) const override;

    torch::jit::Module module;
    GraphPointer graph; // it reads the weights from `module`
    std::vector<Argument> arguments;

  private:
    torch::jit::Code code;
    bool caller_marks_inputs = false; // with requires_grad_, as the model does not

    void choose_method(const char *wanted);
    std::vector<at::Tensor> held_tensors() const;
    bool has_only_float64() const;
    std::string remedy_for_mixed_types() const;
};

} // namespace tb
