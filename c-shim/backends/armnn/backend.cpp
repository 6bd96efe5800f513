// The Arm NN back end, for TensorFlow Lite files.
#include "checks.hpp"
#include "network.hpp"
#include "ports.hpp"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <list>

namespace tb {
namespace {

struct Model {
    explicit Model(const std::string &path) : file(path) {}

    LiteFile file;
    const bool quantises_floats = file.quantises_floats();
    bool in_place = false;
    std::vector<tb_backend_tensor> inputs, outputs;
    std::vector<size_t> selected;
    std::unique_ptr<Network> first; // loaded by `open`, for the first thread that calls
    std::atomic<bool> first_taken{false};
};

// A network holds its intermediate results, so each thread has its own.
struct Worker {
    std::list<std::unique_ptr<Network>> networks; // for the latest batch sizes, the newest first
    std::vector<Bytes> scratch;                   // for each input, then each output
    std::vector<void *> input_data, output_data;
};

Worker &worker_of(Model &model, tb_backend_call &call) {
    if (call.worker) return *static_cast<Worker *>(call.worker);
    auto worker = std::make_unique<Worker>();
    worker->scratch.resize(model.inputs.size() + model.outputs.size());
    worker->input_data.resize(model.inputs.size());
    worker->output_data.resize(model.outputs.size());
    if (!model.first_taken.exchange(true)) worker->networks.push_back(std::move(model.first));
    call.worker = worker.get();
    return *worker.release();
}

Network &network_for(const Model &model, Worker &worker, int64_t batch) {
    constexpr size_t most_kept = 4;
    auto &networks = worker.networks;
    const auto found = std::find_if(networks.begin(), networks.end(), [&](auto &one) { return one->batch == batch; });
    if (found != networks.end()) {
        networks.splice(networks.begin(), networks, found);
    } else {
        if (networks.size() == most_kept) networks.pop_back();
        networks.push_front(std::make_unique<Network>(model.file, batch, model.in_place));
    }
    return *networks.front();
}

int64_t batch_of(const Model &model, const tb_backend_call &call) {
    int64_t batch = 1;
    const char *first = nullptr;
    for (size_t i = 0; i < model.inputs.size(); i++) {
        const tb_spec &spec = model.inputs[i].spec;
        if (spec.rank == 0 || spec.shape[0] >= 0) continue;
        const int64_t rows = call.inputs[i].array.shape[0];
        if (first && rows != batch)
            throw Failure(TB_ERROR_SHAPE, std::string("input '") + spec.name + "' has a batch of " +
                                              std::to_string(rows) + " and input '" + first + "' has " +
                                              std::to_string(batch) + ". Arm NN needs them equal.");
        batch = rows;
        first = spec.name;
    }
    if (batch == 0)
        throw Failure(TB_ERROR_SHAPE, "Arm NN cannot compute an output from an empty batch. Skip the call.");
    return batch;
}

tb_array output_layout(const Model &model, size_t index, int64_t batch) {
    const std::vector<int32_t> shape = model.file.shape_for(model.file.tensors[model.file.outputs[index]], batch);
    tb_array array{nullptr, model.outputs[index].spec.dtype, static_cast<int32_t>(shape.size()), {}, {}};
    std::copy(shape.begin(), shape.end(), array.shape);
    tb_set_dense_strides(&array);
    return array;
}

size_t byte_count(const tb_array &array) {
    return static_cast<size_t>(tb_byte_count(&array));
}

// Gives each output its true shape, and an owned one its memory. Returns whether the caller's arrays fit.
bool lay_out_outputs(const Model &model, tb_backend_call &call, int64_t batch) {
    bool fit = true;
    for (size_t o = 0; o < model.selected.size(); o++) {
        tb_backend_output &output = call.outputs[o];
        tb_array layout = output_layout(model, model.selected[o], batch);
        if (output.use == TB_RESULT_OWNED) {
            if (posix_memalign(&output.owner, TB_ALIGNMENT, byte_count(layout))) throw std::bad_alloc();
            output.release = std::free;
            layout.data = output.owner;
        } else {
            fit &= tb_same_shape(&layout, &output.array);
            layout.data = output.array.data;
        }
        output.array = layout;
    }
    return fit;
}

void *scratch_for(Bytes &scratch, const tb_array &array, tb_backend_call &call) {
    if (scratch.size() < byte_count(array)) {
        const size_t before = scratch.size();
        scratch.resize(byte_count(array));
        call.worker_bytes += static_cast<int64_t>(scratch.size() - before);
    }
    return scratch.data();
}

tb_status run_model(Model &model, tb_backend_call &call) {
    const LiteFile &file = model.file;
    Worker &worker = worker_of(model, call);
    const int64_t batch = batch_of(model, call);
    if (!lay_out_outputs(model, call, batch)) return TB_ERROR_SHAPE;

    for (size_t i = 0; i < file.inputs.size(); i++) {
        const LiteTensor &tensor = file.tensors[file.inputs[i]];
        const tb_array &array = call.inputs[i].array;
        call.inputs[i].copied = model.inputs[i].copy_reason != nullptr;
        worker.input_data[i] = is_quantised(tensor) ? scratch_for(worker.scratch[i], array, call) : array.data;
        if (is_quantised(tensor) || model.quantises_floats)
            refuse_nan(tensor, static_cast<const float *>(array.data), tb_element_count(&array));
        if (is_quantised(tensor))
            quantise(tensor, static_cast<const float *>(array.data), worker.input_data[i], tb_element_count(&array));
    }
    // Arm NN wants memory for every output, asked for or not.
    std::fill(worker.output_data.begin(), worker.output_data.end(), nullptr);
    for (size_t o = 0; o < model.selected.size(); o++)
        if (!is_quantised(file.tensors[file.outputs[model.selected[o]]]))
            worker.output_data[model.selected[o]] = call.outputs[o].array.data;
    for (size_t index = 0; index < file.outputs.size(); index++)
        if (!worker.output_data[index])
            worker.output_data[index] =
                scratch_for(worker.scratch[file.inputs.size() + index], output_layout(model, index, batch), call);

    network_for(model, worker, batch).run(worker.input_data, worker.output_data);

    for (size_t o = 0; o < model.selected.size(); o++) {
        const LiteTensor &tensor = file.tensors[file.outputs[model.selected[o]]];
        const tb_array &array = call.outputs[o].array;
        call.outputs[o].copied = is_quantised(tensor) || !model.in_place;
        if (is_quantised(tensor))
            dequantise(tensor, worker.output_data[model.selected[o]], static_cast<float *>(array.data),
                       tb_element_count(&array));
    }
    return TB_OK;
}

void describe(Model &model, const tb_options &options, tb_backend_description &description) {
    const LiteFile &file = model.file;
    for (const int32_t index : file.inputs) {
        model.inputs.push_back(
            describe_port(file.tensors[index], file.has_free_batch(), options.inputs, options.input_count));
        if (!model.in_place) model.inputs.back().copy_reason = "Arm NN cannot run this model on the caller's memory";
        if (is_quantised(file.tensors[index])) model.inputs.back().copy_reason = "it has to be quantised";
    }
    for (const int32_t index : file.outputs)
        model.outputs.push_back(
            describe_port(file.tensors[index], file.has_free_batch(), options.outputs, options.output_count));
    description.inputs = model.inputs.data();
    description.input_count = model.inputs.size();
    description.outputs = model.outputs.data();
    description.output_count = file.declared_output_count;
    description.alignment = model.in_place ? Network::alignment : 0;
    description.writes_outputs = true;
}

std::string load_failure(const std::exception &exception) {
    return "Arm NN cannot run this model (" + reason_of(exception) +
           "). If its batch is free, try converting it with a fixed one; or export it to ONNX, or as a SavedModel.";
}

tb_status version(const char **text, tb_error *error) {
    const auto body = [&] {
        *text = armnn_version().c_str();
        return TB_OK;
    };
    return guarded(error, TB_ERROR_NO_RUNTIME, body, reason_of);
}

tb_status open(const tb_backend_request *request, void **opened, tb_backend_description *description, tb_error *error) {
    const auto body = [&] {
        auto model = std::make_unique<Model>(request->path);
        check_file(model->file);
        model->first = Network::try_in_place(model->file);
        model->in_place = model->first != nullptr;
        if (!model->in_place) model->first = std::make_unique<Network>(model->file, 1, false);
        describe(*model, *request->options, *description);
        *opened = model.release();
        return TB_OK;
    };
    return guarded(error, TB_ERROR_FILE, body, load_failure);
}

tb_status run(void *model, tb_backend_call *call, tb_error *error) {
    return guarded(
        error, TB_ERROR_RUN, [&] { return run_model(*static_cast<Model *>(model), *call); },
        [](const std::exception &exception) {
            return "Arm NN failed while it ran the model: " + reason_of(exception) + ".";
        });
}

constexpr tb_backend backend = table_of<Model, Worker>(version, open, run, TB_OBEYS_SEED);

} // namespace
} // namespace tb

const tb_backend *tb_backend_entry(void) {
    return &tb::backend;
}
