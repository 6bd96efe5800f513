// The LibTorch back end, for TorchScript and AOTInductor.
#include "../guarded.hpp"
#include "../warm_heap.h"
#include "file.hpp"
#include "package.hpp"
#include "plain_graph.hpp"
#include "random.hpp"
#include "specs.hpp"
#include "threads.hpp"
#include "trials.hpp"

#include <ATen/ops/from_blob.h>
#include <torch/version.h>

#include <mutex>

namespace tb {
namespace {

ProgramPointer open_program(const std::string &path, const tb_options &options) {
    if (ProgramPointer package = open_package(path, options)) return package;
    return std::make_unique<Script>(path, options);
}

struct Model {
    Model(const std::string &path, const tb_options &options)
        : program(open_program(path, options)), threads(static_cast<int>(options.threads)) {
        const bool draws = program->traits.draws_numbers;
        if (draws) generator = at::detail::createCPUGenerator(); // so that every load finds the same outputs
        std::optional<RandomScope> random;
        if (draws) random.emplace(generator);
        outputs = find_outputs(*program, [&] { return open_program(path, options); }, options);
        random.reset();
        generator = draws && options.has_seed ? at::detail::createCPUGenerator(static_cast<uint64_t>(options.seed))
                                              : at::Generator();
    }

    ProgramPointer program;
    std::vector<Output> outputs;
    int threads;
    at::Generator generator; // defined if the model draws numbers, and has a seed
    std::vector<tb_backend_tensor> described_inputs, described_outputs;
    std::vector<const char *> methods;
    std::vector<size_t> selected;
    std::mutex state_lock; // a model with state takes one call at a time
    PlainGraph plain_graph;
};

struct Worker {
    std::vector<c10::IValue> stack;
    std::vector<at::Tensor> tensors; // the inputs, and then the results
};

class Silence : c10::WarningHandler {
    void process(const c10::Warning &) override {}
    c10::WarningUtils::WarningHandlerGuard guard{this};
};

tb_backend_tensor described(const std::string &name, const tb_spec &spec) {
    tb_backend_tensor tensor{};
    tensor.spec = spec;
    tensor.spec.name = name.c_str();
    return tensor;
}

void describe(Model &model, tb_backend_description &description) {
    const Program &program = *model.program;
    for (const Input &input : program.inputs)
        model.described_inputs.emplace_back(described(input.name, input.spec)).copy_reason = input.copy_reason;
    for (const Output &output : model.outputs)
        model.described_outputs.emplace_back(described(output.name, output.spec)).unsupported =
            output.unsupported.empty() ? nullptr : output.unsupported.c_str();
    for (const std::string &method : program.methods) model.methods.push_back(method.c_str());
    description.inputs = model.described_inputs.data();
    description.input_count = program.inputs.size();
    description.outputs = model.described_outputs.data();
    description.output_count = model.outputs.size();
    description.signature = program.methods.empty() ? nullptr : program.method.c_str();
    description.signatures = model.methods.data();
    description.signature_count = model.methods.size();
    description.takes_strides = !program.traits.needs_dense_inputs;
    description.stochastic = program.traits.draws_numbers;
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

void call_program(Model &model, Worker &worker, tb_backend_call &call) {
    const Program &program = *model.program;
    worker.tensors.clear();
    for (size_t i = 0; i < program.inputs.size(); i++) {
        at::Tensor &tensor = worker.tensors.emplace_back(borrow(call.inputs[i].array));
        call.inputs[i].copied = program.inputs[i].copy_reason != nullptr;
        if (call.inputs[i].copied) tensor = tensor.clone(c10::MemoryFormat::Contiguous);
    }
    std::optional<RandomScope> random;
    if (program.traits.draws_numbers) random.emplace(model.generator);
    const c10::IValue result = program.run(worker.tensors, worker.stack);
    worker.tensors.clear();
    for (const size_t index : model.selected) worker.tensors.push_back(find_output(result, model.outputs[index]));
}

tb_status run_model(Model &model, tb_backend_call &call) {
    if (!call.worker) call.worker = new Worker;
    Worker &worker = *static_cast<Worker *>(call.worker);
    const Silence silence;
    const ThreadScope threads(model.threads, call.caller_traps);
    const c10::InferenceMode mode(!model.program->traits.differentiates);
    std::unique_lock<std::mutex> lock(model.state_lock, std::defer_lock);
    if (model.program->traits.has_state) lock.lock();

    call_program(model, worker, call);
    for (size_t o = 0; o < worker.tensors.size(); o++) {
        at::Tensor &tensor = worker.tensors[o];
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
        load_operators(*request->options);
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

constexpr tb_backend backend =
    table_of<Model, Worker>(version, open, run, TB_OBEYS_SIGNATURE | TB_OBEYS_SEED | TB_OBEYS_OPERATORS);

} // namespace
} // namespace tb

const tb_backend *tb_backend_entry(void) {
    tb_keep_heap_warm();
    return &tb::backend;
}

// For core/tools.c. The text and the bytes are valid until the model is closed.
extern "C" TB_API tb_status tb_backend_plain_graph(void *opened, const char **json, const void **bytes, size_t *size,
                                                   tb_error *error) {
    const auto body = [&] {
        tb::Model &model = *static_cast<tb::Model *>(opened);
        const auto *script = dynamic_cast<const tb::Script *>(model.program.get());
        if (!script) return tb_fail(error, TB_ERROR_FILE, "it is not TorchScript.");
        const tb::ThreadScope threads(1, 0);
        model.plain_graph = tb::plain_graph_of(*script);
        *json = model.plain_graph.json.c_str();
        *bytes = model.plain_graph.bytes.data();
        *size = model.plain_graph.bytes.size();
        return TB_OK;
    };
    return tb::guarded(error, TB_ERROR_FILE, body, tb::reason_of);
}
