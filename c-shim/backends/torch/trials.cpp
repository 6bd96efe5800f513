#include "trials.hpp"

#include "../guarded.hpp"
#include "../trial_extents.h"
#include "file.hpp"

#include <ATen/ops/arange.h>

namespace tb {
namespace {

// Values are spread over [low, low + width), and rounded towards 0 for an integer type.
struct Filling {
    double low, width;
};
// The first can be divided by and have logarithms; the second are probabilities, and the first index of any table.
constexpr Filling usual_fillings[] = {{1, 1}, {0.1, 0.8}, {200, 100}};
// These pass and fail most conditions by which a model picks elements.
constexpr Filling odd_fillings[] = {{-1e4, 2e4}, {-2, 4}, {0, 0}};

struct Trial {
    std::vector<tb_spec> inputs; // with the sizes that were tried
    std::vector<Output> outputs;
};

at::Tensor made_up(const tb_spec &spec, Filling filling) {
    const c10::IntArrayRef shape(spec.shape, static_cast<size_t>(spec.rank));
    const int64_t count = c10::multiply_integers(shape), period = 251;
    const at::Tensor values = at::arange(period, c10::kDouble).mul(0.618).frac().mul(filling.width).add(filling.low);
    return values.to(scalar_type_of(spec.dtype)).repeat({count / period + 1}).narrow(0, 0, count).view(shape);
}

class Trials {
  public:
    Trials(const Program &program, const std::string &path, const std::vector<Input> &inputs)
        : program(program), path(path), inputs(inputs) {}

    std::vector<Trial> passed;

    void vary_sizes() {
        std::vector<tb_backend_tensor> described;
        bool any_free = false;
        for (const Input &input : inputs) {
            described.push_back({input.spec, nullptr, nullptr});
            any_free |=
                std::any_of(input.spec.shape, input.spec.shape + input.spec.rank, [](int64_t n) { return n < 0; });
        }
        for (const Filling filling : usual_fillings) {
            for (int trial = 0; trial < (any_free ? TB_TRIAL_COUNT : 1) && passed.size() < 2; trial++) {
                std::vector<tb_spec> sized;
                bool small = true;
                for (size_t i = 0; i < inputs.size(); i++)
                    small &= tb_trial_shape(trial, described.data(), i, sized.emplace_back(inputs[i].spec).shape);
                if (small) attempt(sized, filling);
            }
            usual_filling = filling;
            if (!passed.empty()) break;
        }
        if (passed.empty())
            throw Failure(TB_ERROR_SIGNATURE,
                          "the model does not run on " + first_failure +
                              ". Check the types and shapes given with --input, and give a size for any extent that "
                              "the model does not leave free.");
    }

    // A traced model often has its batch written into it. Only one size passes then, and not twice that either.
    bool found_fixed_batch() {
        if (passed.size() != 1) return false;
        std::vector<tb_spec> doubled = passed[0].inputs;
        bool has_batch = false;
        for (size_t i = 0; i < inputs.size(); i++) {
            for (int32_t axis = 0; axis < doubled[i].rank; axis++) {
                if (inputs[i].spec.shape[axis] >= 0) continue;
                if (axis > 0) return false;
                doubled[i].shape[0] *= 2;
                has_batch = true;
            }
        }
        if (has_batch) attempt(doubled, usual_filling);
        return has_batch && passed.size() == 1;
    }

    void vary_values() {
        for (const Filling filling : odd_fillings) attempt(passed[0].inputs, filling);
    }

  private:
    const Program &program;
    const std::string &path;
    const std::vector<Input> &inputs;
    std::string first_failure;
    Filling usual_filling{}; // the one that passed

    void attempt(std::vector<tb_spec> sized, Filling filling) {
        std::optional<Program> fresh;
        const Program &tried = program.effects().has_state ? fresh.emplace(path) : program;
        torch::jit::Stack stack = tried.default_arguments();
        c10::IValue result;
        try {
            for (size_t i = 0; i < inputs.size(); i++)
                stack[inputs[i].position] = argument_from(inputs[i], made_up(sized[i], filling));
            result = tried.run(stack);
        } catch (const std::exception &exception) {
            if (first_failure.empty()) first_failure = listed(sized) + " (" + reason_of(exception) + ")";
            return;
        }
        passed.push_back({std::move(sized), outputs_in(result)});
    }

    std::string listed(const std::vector<tb_spec> &sized) const {
        std::string text;
        for (size_t i = 0; i < inputs.size(); i++)
            text += c10::str(i ? ", " : "", inputs[i].name, " as ", tb_dtype_name(sized[i].dtype), " ",
                             c10::IntArrayRef(sized[i].shape, static_cast<size_t>(sized[i].rank)));
        return inputs.empty() ? "no inputs" : text;
    }
};

// The extent as a spec gives it: a size, the mark of the input's extent that it follows, or TB_ANY.
int64_t extent_over(const std::vector<Trial> &trials, const std::vector<Input> &inputs, size_t output, int32_t axis,
                    bool follows_data) {
    const auto extent_in = [&](const Trial &trial) { return trial.outputs[output].spec.shape[axis]; };
    const auto always = [&](auto holds) { return std::all_of(trials.begin(), trials.end(), holds); };
    for (size_t i = 0; i < inputs.size(); i++)
        for (int32_t place = 0; place < inputs[i].spec.rank; place++)
            if (inputs[i].spec.shape[place] < 0 &&
                always([&](const Trial &trial) { return trial.inputs[i].shape[place] == extent_in(trial); }))
                return follows_data ? TB_ANY : inputs[i].spec.shape[place];
    const int64_t first = extent_in(trials[0]);
    return first > 0 && always([&](const Trial &trial) { return extent_in(trial) == first; }) ? first : TB_ANY;
}

void check_alike(const std::vector<Output> &some, const std::vector<Output> &others) {
    const auto alike = [](const Output &one, const Output &other) {
        return one.name == other.name && one.spec.dtype == other.spec.dtype;
    };
    if (!std::equal(some.begin(), some.end(), others.begin(), others.end(), alike))
        throw Failure(TB_ERROR_SIGNATURE, "the number or the types of the model's outputs depend on its inputs. Make "
                                          "`forward` return the same ones each time, for example with torch.stack.");
}

// Trials cannot prove an extent fixed, so one that the caller expects to be free stays so.
void keep_expected_freedom(std::vector<Output> &outputs, const tb_options &options) {
    for (const tb_spec &expected : c10::ArrayRef<tb_spec>(options.outputs, options.outputs ? options.output_count : 0))
        for (Output &output : outputs)
            if ((outputs.size() == 1 || (expected.name && output.name == expected.name)) &&
                expected.rank == output.spec.rank)
                for (int32_t axis = 0; axis < expected.rank; axis++)
                    if (expected.shape[axis] < 0 && output.spec.shape[axis] >= 0) output.spec.shape[axis] = TB_ANY;
}

} // namespace

std::vector<Output> find_outputs(const Program &program, const std::string &path, std::vector<Input> &inputs,
                                 const tb_options &options) {
    Trials trials(program, path, inputs);
    trials.vary_sizes();
    std::vector<Trial> &passed = trials.passed;
    const bool fixed_batch = trials.found_fixed_batch();
    if (fixed_batch)
        for (size_t i = 0; i < inputs.size(); i++) inputs[i].spec = passed[0].inputs[i];
    if (program.effects().shapes_follow_data) trials.vary_values();
    std::vector<Output> outputs = passed[0].outputs;
    for (const Trial &trial : passed) check_alike(outputs, trial.outputs);
    // A rank can differ, as `squeeze` makes it for a batch of 1. The first trial's rank counts.
    const auto same_ranks = [&](const Trial &trial) {
        return std::equal(outputs.begin(), outputs.end(), trial.outputs.begin(),
                          [](const Output &one, const Output &other) { return one.spec.rank == other.spec.rank; });
    };
    passed.erase(std::stable_partition(passed.begin(), passed.end(), same_ranks), passed.end());
    for (size_t o = 0; o < outputs.size(); o++)
        for (int32_t axis = 0; axis < outputs[o].spec.rank; axis++)
            outputs[o].spec.shape[axis] = extent_over(passed, inputs, o, axis, program.effects().shapes_follow_data);
    if (!fixed_batch) keep_expected_freedom(outputs, options);
    return outputs;
}

} // namespace tb
