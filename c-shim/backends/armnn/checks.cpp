#include "checks.hpp"

#include "ports.hpp"

#include <algorithm>
#include <climits>
#include <cmath>
#include <set>

namespace tb {
namespace {

constexpr size_t most_axes = 5;

void check_tensor(const LiteTensor &tensor) {
    const std::string name = "'" + tensor.name + "'";
    if (tensor.is_sparse) refuse_lacking("sparse tensors, such as " + name);
    if (tensor.type == LiteType::float16) refuse_lacking("float16 weights, such as " + name);
    // It would compute with integers as float32, and round the large ones.
    if (!tensor.element_size() || (tensor.type == LiteType::int32 && !tensor.data.count))
        refuse_lacking("tensors that are neither float32 nor quantised, such as " + name);
    if (tensor.shape.size() > most_axes) refuse_lacking("tensors of a rank above 5, such as " + name);
    if (tensor.element_count() == 0) refuse_lacking("empty tensors, such as " + name);
    if (tensor.element_count() > INT_MAX / 4) refuse_lacking("tensors above 2 GiB, such as " + name);
    if (tensor.data.count && tensor.data.count != static_cast<size_t>(tensor.element_count()) * tensor.element_size())
        refuse_damaged("the values of " + name + " do not fill its shape");
    if (!is_quantised(tensor)) return;
    if (tensor.scales.empty()) refuse_lacking("integer tensors without a scale, such as " + name);
    const auto is_scale = [](float scale) { return std::isnormal(scale) && scale > 0; };
    if (!std::all_of(tensor.scales.begin(), tensor.scales.end(), is_scale) ||
        tensor.zero_points.size() != tensor.scales.size() || (tensor.scales.size() > 1 && !tensor.data.count))
        refuse_damaged("the scale of " + name + " makes no sense");
}

void check_ports(const LiteFile &file, const std::vector<int32_t> &ports) {
    std::set<std::string> names;
    for (const int32_t index : ports) {
        const LiteTensor &tensor = file.tensors[index];
        if (!names.insert(tensor.name).second)
            refuse_lacking("a way to tell apart two tensors called '" + tensor.name + "'");
        if (tensor.type == LiteType::int32) refuse_lacking("integer inputs and outputs, such as '" + tensor.name + "'");
    }
}

void check_free_extents(const LiteTensor &input) {
    if (!input.shape.empty() &&
        (std::any_of(input.signature.begin() + 1, input.signature.end(), [](int32_t n) { return n < 0; }) ||
         (input.signature[0] < 0 && input.shape[0] != 1)))
        throw Failure(TB_ERROR_FILE, "input '" + input.name +
                                         "' has a free extent besides the batch, and Arm NN takes "
                                         "none. Convert the model with sizes for them.");
}

// Each tensor gets its value once, before it is read.
void check_order(const LiteFile &file) {
    std::vector<bool> ready(file.tensors.size());
    const auto write = [&](int32_t index) {
        if (ready[index] || file.tensors[index].data.count) refuse_damaged("a tensor has two values");
        ready[index] = true;
    };
    const auto read = [&](int32_t index) {
        if (index < 0 || (!ready[index] && !file.tensors[index].data.count)) refuse_damaged("a tensor has no value");
    };
    std::for_each(file.inputs.begin(), file.inputs.end(), write);
    for (const LiteOperator &op : file.operators) {
        std::for_each(op.inputs.begin(), op.inputs.end(), read);
        std::for_each(op.outputs.begin(), op.outputs.end(), write);
    }
    std::for_each(file.outputs.begin(), file.outputs.end(), read);
}

} // namespace

void refuse_lacking(const std::string &what) {
    throw Failure(TB_ERROR_FILE, "Arm NN lacks " + what +
                                     ". Convert the model without that, or export it to ONNX or as "
                                     "a SavedModel, which other runtimes load.");
}

void check_file(const LiteFile &file) {
    refuse_missing_operators(file);
    std::set<int32_t> used(file.inputs.begin(), file.inputs.end());
    used.insert(file.outputs.begin(), file.outputs.end());
    for (const LiteOperator &op : file.operators) {
        used.insert(op.inputs.begin(), op.inputs.end());
        used.insert(op.outputs.begin(), op.outputs.end());
    }
    for (const int32_t index : used)
        if (index >= 0) check_tensor(file.tensors[index]);
    check_ports(file, file.inputs);
    check_ports(file, file.outputs);
    for (const int32_t index : file.inputs) check_free_extents(file.tensors[index]);
    check_order(file);
    for (const LiteOperator &op : file.operators) check_operator(file, op);
}

} // namespace tb
