#include "script.hpp"

#include "../guarded.hpp"
#include "default_type.hpp"
#include "effects.hpp"
#include "file.hpp"
#include "forgiving.hpp"
#include "specs.hpp"

#include <set>

namespace tb {
namespace {

bool has_any(torch::jit::Graph &graph, std::initializer_list<std::string_view> names) {
    const std::vector<torch::jit::Node *> nodes = nodes_of(graph.block());
    return std::any_of(nodes.begin(), nodes.end(), [&](const auto *node) { return is_one_of(node, names); });
}

} // namespace

void Script::choose_method(const char *wanted) {
    method = wanted && *wanted ? wanted : "forward";
    std::string listed;
    for (const torch::jit::Method &each : module.get_methods()) {
        if (each.name().starts_with("__")) continue;
        methods.push_back(each.name());
        listed += (listed.empty() ? "'" : ", '") + each.name() + "'";
    }
    if (std::count(methods.begin(), methods.end(), method)) return;
    throw Failure(TB_ERROR_SIGNATURE,
                  "this TorchScript module has no method '" + method + "'; it has " +
                      (methods.empty() ? "none" : listed + ". Name one with --signature") +
                      ". A method other than `forward` is saved only if it is marked with @torch.jit.export.");
}

Script::Script(const std::string &path, const tb_options &options) {
    const auto read = [&] {
        module = read_module(path);
        methods.clear();
        choose_method(options.signature);
        graph = inference_graph(module, method);
    };
    // Weights that are made in inference mode need no records for autograd, and cannot take part in it.
    std::optional<c10::InferenceMode> mode(true);
    read();
    if (has_any(*graph, {"grad", "backward"})) {
        mode.emplace(false);
        read();
        caller_marks_inputs = !has_any(*graph, {"requires_grad_"});
    }
    arguments = arguments_of(module.get_method(method).function().getSchema(), *graph, options, inputs);

    const Effects effects = effects_of(*graph);
    traits = effects.traits;
    traits.defaults_to_float64 = has_only_float64();
    for (size_t i = 0; i < arguments.size(); i++) {
        const char *reason = effects.keeps[i]    ? "the model can keep its input between calls"
                             : effects.writes[i] ? "the model can write to its input"
                                                 : nullptr;
        arguments[i].for_each_input([&](size_t input) { inputs[input].copy_reason = reason; });
    }
    GraphPointer runnable = graph->copy();
    if (!traits.has_state) freeze(runnable, module, !traits.differentiates);
    code = torch::jit::Code(runnable, method);
}

c10::IValue Script::run(std::vector<at::Tensor> &tensors, std::vector<c10::IValue> &stack) const {
    const c10::InferenceMode mode(!traits.differentiates);
    const DefaultType real(traits.defaults_to_float64);
    for (size_t i = 0; caller_marks_inputs && i < tensors.size(); i++) {
        if (!tensors[i].is_floating_point()) continue;
        tensors[i].requires_grad_();
        if (inputs[i].copy_reason) tensors[i] = tensors[i].clone(); // autograd forbids writing to a leaf
    }
    try {
        stack.push_back(module._ivalue());
        for (const Argument &argument : arguments) stack.push_back(argument.value_from(tensors));
        torch::jit::InterpreterState(code).run(stack);
    } catch (...) {
        stack.clear();
        throw;
    }
    c10::IValue result = std::move(stack.back());
    stack.clear();
    return result;
}

void Script::forgive_values() {
    code = torch::jit::Code(forgiving_copy(*graph), method);
}

// Parameters first, then other attributes, then constants.
std::vector<at::Tensor> Script::held_tensors() const {
    std::vector<at::Tensor> tensors;
    const auto note = [&](const std::optional<c10::IValue> &value) {
        if (value && value->isTensor() && value->toTensor().defined()) tensors.push_back(value->toTensor());
    };
    for (const at::Tensor &parameter : module.parameters()) note(parameter);
    for (const c10::IValue &attribute : module.attributes()) note(attribute);
    for (torch::jit::Node *node : nodes_of(graph->block()))
        if (node->kind() == c10::prim::Constant) note(torch::jit::toIValue(node->output()));
    return tensors;
}

// Python's default type is not saved. Where all else is float64, constants must not be rounded through float32.
bool Script::has_only_float64() const {
    std::set<c10::ScalarType> types;
    for (const Input &input : inputs)
        if (input.spec.rank > 0) types.insert(c10::toRealValueType(scalar_type_of(input.spec.dtype)));
    const bool has_real_arrays = types.count(c10::kFloat) || types.count(c10::kDouble);
    for (const Input &input : inputs)
        if (!has_real_arrays) types.insert(scalar_type_of(input.spec.dtype));
    // A trace holds each Python number as a float64 of rank 0.
    for (const at::Tensor &tensor : held_tensors())
        if (tensor.dim() > 0 || tensor.scalar_type() == c10::kFloat)
            types.insert(c10::toRealValueType(tensor.scalar_type()));
    return types.count(c10::kDouble) && !types.count(c10::kFloat);
}

std::string Script::remedy_for_mixed_types() const {
    const std::vector<at::Tensor> held = held_tensors();
    const auto weight = std::find_if(held.begin(), held.end(), [](const at::Tensor &tensor) {
        return tensor.is_floating_point() && tensor.dim() > 0;
    });
    if (weight == held.end()) return "";
    const std::string type = tb_dtype_name(dtype_of(weight->scalar_type()));
    for (const Input &input : inputs) {
        const c10::ScalarType given = scalar_type_of(input.spec.dtype);
        if (input.spec.rank > 0 && c10::isFloatingType(given) && given != weight->scalar_type())
            return "Its weights are " + type + ", so give '" + input.name + "' that type in --input.";
    }
    return "Its weights and inputs are " + type +
           ", but it makes a tensor of another type inside, or holds one that is "
           "no parameter or buffer. Convert that with .to(torch." +
           type + ") in Python, and save the model again.";
}

std::string Script::remedy_for(const std::string &reason) const {
    const auto says = [&](const char *text) { return reason.find(text) != std::string::npos; };
    if (says("KeyError")) return "It reads that key from a dictionary: describe that tensor too, with --input.";
    const bool mixed = (says("Double") && says("Float")) || (says("double") && says("float"));
    return mixed ? remedy_for_mixed_types() : "";
}

} // namespace tb
