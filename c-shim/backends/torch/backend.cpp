// The LibTorch back end, for TorchScript.
#include "../guarded.hpp"
#include "../warm_heap.h"
#include "file.hpp"
#include "threads.hpp"
#include "trials.hpp"

#include <ATen/ops/from_blob.h>
#include <torch/version.h>

#include <mutex>

namespace tb {
namespace {

struct Model {
    Model(const std::string &path, const tb_options &options)
        : program(path), inputs(inputs_of(program.schema(), options)),
          outputs(find_outputs(program, path, inputs, options)), arguments(program.default_arguments()),
          threads(static_cast<int>(options.threads)) {}

    Program program;
    std::vector<Input> inputs;
    std::vector<Output> outputs;
    torch::jit::Stack arguments;
    int threads;
    std::vector<tb_backend_tensor> described_inputs, described_outputs;
    std::vector<size_t> selected;
    std::mutex state_lock; // a model with state takes one call at a time
};

struct Worker {
    torch::jit::Stack stack;
    std::vector<at::Tensor> results;
};

class Silence : c10::WarningHandler {
    void process(const c10::Warning &) override {}
    c10::WarningUtils::WarningHandlerGuard guard{this};
};

const char *copy_reason(const Effects &effects, const Input &input) {
    if (effects.keeps[input.position - 1]) return "the model can keep its input between calls";
    return effects.writes[input.position - 1] ? "the model can write to its input" : nullptr;
}

void describe(Model &model, tb_backend_description &description) {
    for (const Input &input : model.inputs) {
        model.described_inputs.push_back({input.spec, nullptr, copy_reason(model.program.effects(), input)});
        model.described_inputs.back().spec.name = input.name.c_str();
    }
    for (const Output &output : model.outputs) {
        const char *unsupported = output.unsupported.empty() ? nullptr : output.unsupported.c_str();
        model.described_outputs.push_back({output.spec, unsupported, nullptr});
        model.described_outputs.back().spec.name = output.name.c_str();
    }
    description.inputs = model.described_inputs.data();
    description.input_count = model.inputs.size();
    description.outputs = model.described_outputs.data();
    description.output_count = model.outputs.size();
    description.takes_strides = !model.program.effects().needs_dense_inputs;
}

at::Tensor borrow(const tb_array &array) {
    const auto rank = static_cast<size_t>(array.rank);
    int64_t strides[TB_MAX_RANK];
    for (size_t axis = 0; axis < rank; axis++)
        strides[axis] = std::max<int64_t>(array.strides[axis] / tb_dtype_size(array.dtype), 1);
    return at::for_blob(array.data, {array.shape, rank})
        .strides(c10::IntArrayRef(strides, rank))
        .options(scalar_type_of(array.dtype))
        .target_device(c10::Device(c10::kCPU))
        .make_tensor();
}

void call_forward(Model &model, Worker &worker, tb_backend_call &call) {
    worker.stack = model.arguments;
    for (size_t i = 0; i < model.inputs.size(); i++) {
        at::Tensor tensor = borrow(call.inputs[i].array);
        call.inputs[i].copied = model.described_inputs[i].copy_reason != nullptr;
        if (call.inputs[i].copied) tensor = tensor.clone(c10::MemoryFormat::Contiguous);
        worker.stack[model.inputs[i].position] = argument_from(model.inputs[i], std::move(tensor));
    }
    const c10::IValue result = model.program.run(worker.stack);
    for (const size_t index : model.selected) worker.results.push_back(find_output(result, model.outputs[index]));
}

tb_status run_model(Model &model, tb_backend_call &call) {
    if (!call.worker) call.worker = new Worker;
    Worker &worker = *static_cast<Worker *>(call.worker);
    const Silence silence;
    const ThreadScope threads(model.threads, call.caller_traps);
    const c10::InferenceMode inference;
    std::unique_lock<std::mutex> lock(model.state_lock, std::defer_lock);
    if (model.program.effects().has_state) lock.lock();

    worker.results.clear();
    call_forward(model, worker, call);
    for (size_t o = 0; o < worker.results.size(); o++) {
        at::Tensor &tensor = worker.results[o];
        // The core reads a result after the lock is gone, when another thread may be changing the state.
        if (lock && is_shared(tensor)) tensor = tensor.clone();
        hand_over(std::move(tensor), call.outputs[o]);
    }
    return TB_OK;
}

tb_status version(const char **text, tb_error *) {
    *text = TORCH_VERSION;
    return TB_OK;
}

tb_status open(const tb_backend_request *request, void **opened, tb_backend_description *description, tb_error *error) {
    const auto body = [&] {
        const Silence silence;
        const ThreadScope threads(1, 0);
        const c10::InferenceMode inference; // weights that are made in it need no autograd records later
        auto model = std::make_unique<Model>(request->path, *request->options);
        describe(*model, *description);
        *opened = model.release();
        return TB_OK;
    };
    return guarded(error, TB_ERROR_FILE, body, [](const std::exception &exception) {
        return "LibTorch " TORCH_VERSION " cannot prepare this model (" + reason_of(exception) +
               "). Save it again with the same version of PyTorch.";
    });
}

std::string run_failure(const std::exception &exception) {
    return "LibTorch failed while it ran the model: " + reason_of(exception) + ".";
}

tb_status run(void *model, tb_backend_call *call, tb_error *error) {
    return guarded(error, TB_ERROR_RUN, [&] { return run_model(*static_cast<Model *>(model), *call); }, run_failure);
}

constexpr tb_backend backend{
    TB_BACKEND_ABI, version, open,   select_outputs<Model>, run, free_worker<Worker>, close_model<Model>, 0,
    nullptr,        nullptr, nullptr};

} // namespace
} // namespace tb

const tb_backend *tb_backend_entry(void) {
    tb_keep_heap_warm();
    return &tb::backend;
}
