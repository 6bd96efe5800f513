// Plain LibTorch, on arrays that are wrapped once, which flatters it. PEER_ENTRY says what a call does.
#include "peer.h"

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/mse_loss.h>
#include <ATen/ops/zeros_like.h>
#include <torch/csrc/autograd/autograd.h>
#include <torch/csrc/jit/serialization/import.h>
#include <torch/optim/adam.h>

#include <cstdlib>
#include <map>

namespace {
torch::jit::Module model;
std::unique_ptr<torch::optim::Adam> optimizer;
/// `given` is the second input: the output's adjoint, or the target.
at::Tensor x, given, result;
std::vector<c10::IValue> arguments;

at::Tensor wrap(const peer_array &array) {
    const at::ScalarType types[] = {at::kFloat, at::kDouble, at::kLong};
    return at::from_blob(array.data, at::IntArrayRef(array.shape, array.rank), types[array.type]);
}

at::Tensor forward(const at::Tensor &input) {
    return model.forward({input}).toTensor();
}

void predict() {
    const at::NoGradGuard without_gradients;
    result.copy_(model.forward(arguments).toTensor());
}

/// The model differentiates itself.
void forces() {
    arguments[0] = x.detach();
    result.copy_(model.forward(arguments).toTensor().detach());
}

void adjoint() {
    const at::Tensor input = x.detach().requires_grad_();
    result.copy_(torch::autograd::grad({forward(input)}, {input}, {given})[0]);
}

/// One backward pass for each feature of the output. The result's axes are the batch, the input's, then the output's.
void jacobian() {
    const at::Tensor input = x.detach().requires_grad_(), y = forward(input);
    for (int64_t feature = 0; feature < y.size(1); feature++) {
        const at::Tensor unit = at::zeros_like(y);
        unit.select(1, feature).fill_(1);
        result.select(2, feature).copy_(torch::autograd::grad({y}, {input}, {unit}, true)[0]);
    }
}

void train() {
    optimizer->zero_grad();
    at::mse_loss(forward(x), given).backward();
    optimizer->step();
}

void (*entry)() = predict;
} // namespace

void peer_load(const char *path) {
    at::set_num_threads(1);
    model = torch::jit::load(path);
    model.eval();
    const char *name = std::getenv("PEER_ENTRY");
    if (!name) return;
    entry = std::map<std::string, void (*)()>{
        {"forces", forces},
        {"adjoint", adjoint},
        {"jacobian", jacobian},
        {"train",
         train}}.at(name);
    std::vector<at::Tensor> weights;
    for (const at::Tensor &weight : model.parameters()) weights.push_back(weight.set_requires_grad(entry == train));
    if (entry != train) return;
    optimizer = std::make_unique<torch::optim::Adam>(weights, torch::optim::AdamOptions(1e-3));
    // On one batch for ever, the moments of dead units decay to subnormal numbers, which would slow it unfairly.
    at::globalContext().setFlushDenormal(true);
}

void peer_bind(const peer_array *inputs, int input_count, const peer_array *output) {
    arguments.clear();
    for (int i = 0; i < input_count; i++) arguments.emplace_back(wrap(inputs[i]));
    x = wrap(inputs[0]);
    given = wrap(inputs[input_count - 1]);
    result = wrap(*output);
}

void peer_predict() {
    entry();
}
