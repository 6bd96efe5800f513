#include "trials.hpp"

#include "../guarded.hpp"
#include "../trial_extents.h"
#include "file.hpp"
#include "specs.hpp"

#include <ATen/ops/arange.h>

#include <set>

namespace tb {
namespace {

// Values are spread over [low, low + width), and rounded towards 0 for an integer type or bool.
struct Filling {
    double low, width;
};
// The first can be divided by and have logarithms; the second are probabilities, the first index of any table, and a
// mask that hides nothing.
constexpr Filling usual_fillings[] = {{1, 1}, {0.1, 0.8}, {200, 100}};
// These pass and fail most conditions by which a model picks elements.
constexpr Filling odd_fillings[] = {{-1e4, 2e4}, {-2, 4}, {0, 0}};

struct Trial {
    std::vector<tb_spec> inputs; // with the sizes that were tried
    std::vector<Output> outputs;
};

at::Tensor made_up(const tb_spec &spec, Filling filling) {
    const c10::IntArrayRef shape = shape_of(spec);
    const int64_t count = c10::multiply_integers(shape), period = 251;
    const at::Tensor values = at::arange(period, c10::kDouble).mul(0.618).frac().mul(filling.width).add(filling.low);
    const at::Tensor typed = (spec.dtype == TB_BOOL ? values.trunc() : values).to(scalar_type_of(spec.dtype));
    return typed.repeat({count / period + 1}).narrow(0, 0, count).view(shape).clone();
}

bool is_integer(const tb_spec &spec) {
    return c10::isIntegralType(scalar_type_of(spec.dtype), false);
}

bool has_batch(const tb_spec &spec) {
    return spec.rank > 0 && spec.shape[0] < 0;
}

// Sizes that a failure's words suggest for the batch: each number in them, and the tried batch scaled by any two.
std::set<int64_t> batches_named_in(const std::string &reason, int64_t tried) {
    constexpr int64_t largest_batch = 1 << 20;
    std::vector<int64_t> numbers;
    for (size_t at = 0; (at = reason.find_first_of("123456789", at)) != std::string::npos && numbers.size() < 8;
         at = reason.find_first_not_of("0123456789", at))
        numbers.push_back(std::stoll(reason.substr(at, 12)));
    std::set<int64_t> batches(numbers.begin(), numbers.end());
    for (const int64_t wanted : numbers)
        for (const int64_t got : numbers)
            if (got % tried == 0 && tried * wanted % got == 0) batches.insert(tried * wanted / got);
    std::erase_if(batches, [&](int64_t batch) { return batch < 2 || batch == tried || batch > largest_batch; });
    return batches;
}

class Trials {
  public:
    Trials(Program &program, const std::function<ProgramPointer()> &reload)
        : program(program), reload(reload), inputs(program.inputs) {}

    std::vector<Trial> passed;

    void vary_sizes() {
        passed.clear();
        const bool any_free = std::any_of(inputs.begin(), inputs.end(), [](const Input &input) {
            return std::any_of(input.spec.shape, input.spec.shape + input.spec.rank, [](int64_t n) { return n < 0; });
        });
        for (const Fillings &fillings : fillings_to_try()) {
            for (int trial = 0; trial < (any_free ? TB_TRIAL_COUNT : 1) && passed.size() < 2; trial++)
                if (const auto sized = sizes_in(trial)) attempt(*sized, fillings);
            if (passed.empty()) continue;
            usual = fillings;
            return;
        }
    }

    // A traced model often has its batch written into it. Only that size passes then, or 1 too, by broadcasting.
    bool fix_batch() {
        const auto batched =
            std::find_if(inputs.begin(), inputs.end(), [](const Input &in) { return has_batch(in.spec); });
        if (batched == inputs.end() || first_failed.empty()) return false;
        const size_t first = static_cast<size_t>(batched - inputs.begin());
        const auto follows = [&](size_t i) {
            return has_batch(inputs[i].spec) && inputs[i].spec.shape[0] == batched->spec.shape[0];
        };
        std::set<int64_t> batches;
        for (const Trial &trial : passed) batches.insert(trial.inputs[first].shape[0]);
        const auto attempt_batch = [&](int64_t batch) {
            std::vector<tb_spec> sized = passed.empty() ? first_failed : passed[0].inputs;
            for (size_t i = 0; i < inputs.size(); i++)
                if (follows(i)) sized[i].shape[0] = batch;
            if (attempt(sized, usual)) batches.insert(batch);
        };
        const auto above_one = [&] { return batches.size() - batches.count(1); };
        for (const int64_t batch : batches_named_in(first_reason, first_failed[first].shape[0]))
            if (above_one() == 0) attempt_batch(batch);
        if (batches.empty() || above_one() > 1) return false;
        const int64_t batch = *batches.rbegin();
        attempt_batch(2 * batch);
        if (batches.count(2 * batch)) return false;
        const int64_t word = batched->spec.shape[0];
        for (Input &input : inputs)
            for (int32_t axis = 0; axis < input.spec.rank; axis++)
                if (input.spec.shape[axis] == word && (axis == 0 || word != TB_ANY)) input.spec.shape[axis] = batch;
        vary_sizes();
        return true;
    }

    // No made-up value may suit a table of elements, or a matrix that must be positive definite.
    void forgive_values() {
        forgiving = reload();
        forgiving->forgive_values();
        first_reason.clear();
        vary_sizes();
    }

    void require_success() const {
        if (!passed.empty()) return;
        std::string tried, remedy = program.remedy_for(first_reason);
        for (size_t i = 0; i < first_failed.size(); i++)
            tried += c10::str(i ? ", " : "", inputs[i].name, " as ", tb_dtype_name(first_failed[i].dtype), " ",
                              shape_of(first_failed[i]));
        if (remedy.empty())
            remedy = "Check the types and shapes given with --input, and give a size for any extent that the model "
                     "does not leave free.";
        throw Failure(TB_ERROR_SIGNATURE, "the model does not run on " + (inputs.empty() ? "no inputs" : tried) + " (" +
                                              first_reason + "). " + remedy);
    }

    // Each integer input is varied on its own too, since most values of an index make the model fail.
    void vary_values() {
        for (const Filling filling : odd_fillings) attempt(passed[0].inputs, Fillings(inputs.size(), filling));
        for (size_t i = 0; i < inputs.size(); i++) {
            Fillings fillings = usual;
            fillings[i] = {0, 3};
            if (is_integer(inputs[i].spec)) attempt(passed[0].inputs, fillings);
        }
    }

  private:
    using Fillings = std::vector<Filling>; // one for each input

    const Program &program;
    const std::function<ProgramPointer()> &reload;
    std::vector<Input> &inputs;
    ProgramPointer forgiving;
    std::vector<tb_spec> first_failed;
    std::string first_reason;
    Fillings usual = Fillings(inputs.size(), usual_fillings[0]); // those that passed

    // At last one integer input is 1, as an atomic number or a count must be, while the others are the index 0.
    std::vector<Fillings> fillings_to_try() const {
        std::vector<Fillings> all;
        for (const Filling filling : usual_fillings) all.emplace_back(inputs.size(), filling);
        for (size_t i = 0; i < inputs.size(); i++)
            if (is_integer(inputs[i].spec)) all.emplace_back(inputs.size(), usual_fillings[1])[i] = usual_fillings[0];
        return all;
    }

    // In the first two trials, leading extents with different words differ, as the counts of atoms and of edges do.
    std::optional<std::vector<tb_spec>> sizes_in(int trial) const {
        std::vector<tb_backend_tensor> described;
        std::vector<int64_t> leading;
        for (const Input &input : inputs) {
            described.push_back({});
            described.back().spec = input.spec;
            const int64_t word = has_batch(input.spec) ? input.spec.shape[0] : TB_ANY;
            if (word < TB_ANY && !std::count(leading.begin(), leading.end(), word)) leading.push_back(word);
        }
        std::vector<tb_spec> sized;
        for (size_t i = 0; i < inputs.size(); i++) {
            tb_spec &spec = sized.emplace_back(inputs[i].spec);
            if (!tb_trial_shape(trial, described.data(), i, spec.shape)) return std::nullopt;
            for (int32_t axis = 0; trial < 2 && axis < spec.rank; axis++) {
                const auto word = std::find(leading.begin(), leading.end(), inputs[i].spec.shape[axis]);
                if (word != leading.end()) spec.shape[axis] += 2 * (word - leading.begin());
            }
        }
        return sized;
    }

    bool attempt(std::vector<tb_spec> sized, const Fillings &fillings) {
        const ProgramPointer fresh = program.traits.has_state ? reload() : nullptr;
        if (fresh && forgiving) fresh->forgive_values();
        std::vector<at::Tensor> tensors;
        std::vector<c10::IValue> stack;
        c10::IValue result;
        try {
            for (size_t i = 0; i < inputs.size(); i++) tensors.push_back(made_up(sized[i], fillings[i]));
            result = (fresh ? *fresh : forgiving ? *forgiving : program).run(tensors, stack);
        } catch (const std::exception &exception) {
            if (first_reason.empty()) std::tie(first_failed, first_reason) = std::pair(sized, reason_of(exception));
            return false;
        }
        passed.push_back({std::move(sized), outputs_in(result)});
        return true;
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

std::vector<Output> find_outputs(Program &program, const std::function<ProgramPointer()> &reload,
                                 const tb_options &options) {
    Trials trials(program, reload);
    trials.vary_sizes();
    bool fixed_batch = trials.fix_batch();
    if (trials.passed.empty()) {
        trials.forgive_values();
        fixed_batch = trials.fix_batch();
    }
    const bool follows_data = program.traits.shapes_follow_data;
    trials.require_success();
    if (follows_data) trials.vary_values();
    std::vector<Trial> &passed = trials.passed;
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
            outputs[o].spec.shape[axis] = extent_over(passed, program.inputs, o, axis, follows_data);
    if (!fixed_batch) keep_expected_freedom(outputs, options);
    return outputs;
}

} // namespace tb
