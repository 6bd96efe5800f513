// A model that is ready to run, whichever kind of file it came from.
#pragma once

#include "tensorbridge_backend.h"

#include <ATen/core/Tensor.h>
#include <ATen/core/ivalue.h>

namespace tb {

struct Input {
    std::string name;
    tb_spec spec;                      // without its name
    const char *copy_reason = nullptr; // why the model must not get the caller's memory
};

struct Traits {
    bool has_state = false;           // one call can affect the next
    bool needs_dense_inputs = false;  // an operator depends on strides, as `view` does
    bool shapes_follow_data = false;  // an operator's shape can depend on values, as that of `nonzero` does
    bool draws_numbers = false;       // random ones
    bool differentiates = false;      // it calls torch.autograd.grad or backward
    bool defaults_to_float64 = false; // it is taken to have been made under torch.set_default_dtype(torch.float64)
};

class Program {
  public:
    virtual ~Program() = default;

    std::vector<Input> inputs;
    Traits traits;
    std::string method;
    std::vector<std::string> methods;

    // Takes one tensor for each input from `tensors`. `stack` is scratch memory, and is left empty.
    virtual c10::IValue run(std::vector<at::Tensor> &tensors, std::vector<c10::IValue> &stack) const = 0;

    // For trials of a model that made-up values do not suit: from now on, operators get other values where they fail,
    // and the model's own checks of values pass. Shapes stay true, and numbers do not.
    virtual void forgive_values() {}

    // What to do about a trial run that failed for this reason; empty if nothing special is known.
    virtual std::string remedy_for(const std::string &) const { return ""; }
};

using ProgramPointer = std::unique_ptr<Program>;

} // namespace tb
