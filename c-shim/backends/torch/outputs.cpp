#include "outputs.hpp"

#include "../guarded.hpp"
#include "specs.hpp"

#include <ATen/ops/scalar_tensor.h>

namespace tb {
namespace {

// Undefined for a value that is not numbers.
at::Tensor tensor_from(const c10::IValue &value) {
    if (value.isScalar()) return at::scalar_tensor(value.toScalar(), value.toScalar().type());
    if (!value.isTensor() || !value.toTensor().defined()) return {};
    at::Tensor tensor = value.toTensor().requires_grad() ? value.toTensor().detach() : value.toTensor();
    if (tensor.is_quantized()) return tensor.dequantize();
    if (tensor.layout() != c10::kStrided) return tensor.to_dense();
    return tensor.is_conj() || tensor.is_neg() ? tensor.resolve_conj().resolve_neg() : tensor;
}

void describe_leaf(const c10::IValue &value, Output &output) {
    const at::Tensor tensor = tensor_from(value);
    if (!tensor.defined()) {
        output.unsupported = "a value of the type " + value.type()->repr_str();
    } else if (!dtype_of(tensor.scalar_type())) {
        output.unsupported = std::string("a tensor of the type ") + c10::toString(tensor.scalar_type());
    } else if (tensor.dim() > TB_MAX_RANK) {
        output.unsupported = "a tensor of rank " + std::to_string(tensor.dim());
    } else {
        output.spec.dtype = dtype_of(tensor.scalar_type());
        output.spec.rank = static_cast<int32_t>(tensor.dim());
        std::copy(tensor.sizes().begin(), tensor.sizes().end(), output.spec.shape);
    }
}

// Under a dictionary's key, names are the keys and indices joined by '_'; elsewhere, outputs are numbered.
void collect(const c10::IValue &value, const Output &place, std::vector<Output> &outputs, size_t &numbered) {
    const auto descend = [&](const c10::IValue &part, const c10::IValue &step, const std::string &word) {
        Output inner = place;
        inner.path.push_back(step);
        if (!place.name.empty() || value.isGenericDict()) inner.name += (place.name.empty() ? "" : "_") + word;
        collect(part, inner, outputs, numbered);
    };
    if (value.isGenericDict()) {
        for (const auto &entry : value.toGenericDict())
            descend(entry.value(), entry.key(),
                    entry.key().isString() ? entry.key().toStringRef() : c10::str(entry.key()));
    } else if (value.isTuple() || value.isList()) {
        const auto parts = value.isList() ? value.toListRef() : value.toTupleRef().elements().asArrayRef();
        for (size_t i = 0; i < parts.size(); i++) descend(parts[i], static_cast<int64_t>(i), std::to_string(i));
    } else {
        Output output = place;
        if (output.name.empty()) output.name = "output_" + std::to_string(numbered++);
        if (value.isNone()) return;
        describe_leaf(value, output);
        outputs.push_back(std::move(output));
    }
}

// None where there is no such part.
c10::IValue part_of(const c10::IValue &value, const c10::IValue &step) {
    if (value.isGenericDict()) {
        const auto dictionary = value.toGenericDict();
        const auto found = dictionary.find(step);
        return found == dictionary.end() ? c10::IValue() : found->value();
    }
    if (!step.isInt() || !(value.isTuple() || value.isList())) return {};
    const auto parts = value.isList() ? value.toListRef() : value.toTupleRef().elements().asArrayRef();
    return static_cast<size_t>(step.toInt()) < parts.size() ? parts[step.toInt()] : c10::IValue();
}

} // namespace

std::vector<Output> outputs_in(const c10::IValue &result) {
    std::vector<Output> outputs;
    size_t numbered = 0;
    collect(result, Output{}, outputs, numbered);
    std::unordered_set<std::string> names;
    for (const Output &output : outputs)
        if (!names.insert(output.name).second)
            throw Failure(TB_ERROR_SIGNATURE,
                          "the model has two outputs called '" + output.name + "'. Give each a key of its own.");
    return outputs;
}

at::Tensor find_output(const c10::IValue &result, const Output &output) {
    c10::IValue value = result;
    for (const c10::IValue &step : output.path) value = part_of(value, step);
    at::Tensor tensor = tensor_from(value);
    if (tensor.defined() && tensor.scalar_type() == scalar_type_of(output.spec.dtype) && tensor.dim() <= TB_MAX_RANK)
        return tensor;
    throw Failure(TB_ERROR_RUN,
                  "the output '" + output.name + "' was " + tb_dtype_name(output.spec.dtype) +
                      " when the model was loaded, but this call gave " +
                      (tensor.defined() ? c10::str(tb_dtype_name(dtype_of(tensor.scalar_type())), " ", tensor.sizes())
                                        : "no tensor") +
                      ". Make `forward` return the same types for every input.");
}

bool is_shared(const at::Tensor &tensor) {
    return tensor.use_count() > 1 || tensor.storage().use_count() > 1 || !tensor.is_non_overlapping_and_dense();
}

void hand_over(at::Tensor tensor, tb_backend_output &output) {
    output.shared = is_shared(tensor);
    output.array.data = tensor.data_ptr();
    output.array.rank = static_cast<int32_t>(tensor.dim());
    for (int32_t axis = 0; axis < output.array.rank; axis++) {
        output.array.shape[axis] = tensor.sizes()[axis];
        output.array.strides[axis] = tensor.strides()[axis] * tb_dtype_size(output.array.dtype);
    }
    output.owner = tensor.unsafeReleaseTensorImpl();
    output.release = [](void *owner) { c10::raw::intrusive_ptr::decref(static_cast<c10::TensorImpl *>(owner)); };
}

} // namespace tb
