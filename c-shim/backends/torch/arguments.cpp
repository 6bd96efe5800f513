#include "arguments.hpp"

#include "../guarded.hpp"
#include "graph.hpp"
#include "specs.hpp"

namespace tb {
namespace {

using Kind = c10::TypeKind;

c10::TypePtr without_none(const c10::TypePtr &type) {
    const auto optional = type->cast<c10::OptionalType>();
    return optional ? optional->getElementType() : type;
}

// An example of what follows `--input NAME=`; null for a type that is not one input.
const char *example_for(const c10::TypePtr &type) {
    switch (without_none(type)->kind()) {
    case Kind::TensorType: return "float32:n,SIZE";
    case Kind::FloatType: return "float64";
    case Kind::IntType: return "int64";
    case Kind::BoolType: return "bool";
    default: return nullptr;
    }
}

bool is_passable(const c10::TypePtr &given, bool in_dictionary = false) {
    const c10::TypePtr type = without_none(given);
    if (const auto dictionary = type->cast<c10::DictType>()) {
        const Kind key = dictionary->getKeyType()->kind();
        return !in_dictionary && (key == Kind::StringType || key == Kind::IntType) &&
               is_passable(dictionary->getValueType(), true);
    }
    if (type->kind() != Kind::ListType && type->kind() != Kind::TupleType) return example_for(type);
    const auto parts = type->containedTypes();
    return std::all_of(parts.begin(), parts.end(), [&](const auto &part) {
        return in_dictionary ? example_for(part) != nullptr : is_passable(part);
    });
}

bool is_needed(const c10::Argument &argument) {
    return !argument.default_value() && argument.type()->kind() != Kind::OptionalType;
}

bool is_dictionary(const c10::TypePtr &type) {
    return without_none(type)->kind() == Kind::DictType;
}

std::string joined(const std::string &name, const std::string &part) {
    return name.empty() ? part : name + "_" + part;
}

std::string field_of(const c10::TupleType &tuple, size_t index) {
    return tuple.schema() ? tuple.schema()->arguments()[index].name() : std::to_string(index);
}

// The keys that the graph looks up in this very value.
std::vector<std::string> keys_read_from(const torch::jit::Value *dictionary) {
    std::vector<std::string> keys;
    for (const torch::jit::Use &use : dictionary ? dictionary->uses() : torch::jit::use_list()) {
        const auto key = is_one_of(use.user, {"__getitem__"}) ? torch::jit::toIValue(use.user->input(1)) : std::nullopt;
        if (key && key->isString() && !std::count(keys.begin(), keys.end(), key->toStringRef()))
            keys.push_back(key->toStringRef());
    }
    for (const torch::jit::Use &use : dictionary ? dictionary->uses() : torch::jit::use_list()) {
        const auto key = is_one_of(use.user, {"_set_item"}) ? torch::jit::toIValue(use.user->input(1)) : std::nullopt;
        if (key && key->isString()) std::erase(keys, key->toStringRef());
    }
    return keys;
}

std::string flags_for(const c10::TypePtr &given, const std::string &name, const torch::jit::Value *value = nullptr) {
    const c10::TypePtr type = without_none(given);
    if (example_for(type)) return input_flag(name, example_for(type));
    const auto parts = type->containedTypes();
    std::string flags;
    if (const auto tuple = type->cast<c10::TupleType>()) {
        for (size_t i = 0; i < parts.size(); i++) flags += flags_for(parts[i], joined(name, field_of(*tuple, i)));
    } else if (is_dictionary(type)) {
        for (const std::string &key : keys_read_from(value)) flags += flags_for(parts[1], joined(name, key));
        if (flags.empty()) flags = flags_for(parts[1], joined(name, "KEY")) + " ...";
    } else {
        flags = flags_for(parts[0], name + "_0") + flags_for(parts[0], name + "_1") + " ...";
    }
    return flags;
}

class Matching {
  public:
    Matching(const c10::FunctionSchema &schema, const torch::jit::Graph &graph, const tb_options &options)
        : method(schema.name()), declared(c10::ArrayRef<c10::Argument>(schema.arguments()).slice(1)), graph(graph) {
        for (const tb_spec &spec : inputs_in(options))
            if (tb_dtype_size(spec.dtype) && spec.rank >= 0) given.push_back({spec.name, spec});
        unclaimed.assign(given.size(), true);
    }

    std::vector<Argument> match(std::vector<Input> &inputs) {
        for (const c10::Argument &argument : declared)
            if (is_needed(argument) && !is_passable(argument.type()))
                throw Failure(TB_ERROR_SIGNATURE, subject(argument.name(), argument.type()) +
                                                      ", which cannot be passed. Wrap the model in "
                                                      "a module that takes tensors and numbers.");
        name_lone_input();
        std::vector<Argument> arguments(declared.size());
        for (const size_t i : in_order_of_claims())
            if (is_passable(declared[i].type())) arguments[i] = build(declared[i].type(), prefix_of(i));
        for (size_t i = 0; i < given.size(); i++)
            if (unclaimed[i]) ask_for_inputs("the model has no input '" + given[i].name + "'");
        for (size_t i = 0; i < declared.size(); i++) {
            if (!is_absent(arguments[i])) {
                number_inputs(arguments[i], inputs);
            } else if (is_needed(declared[i])) {
                ask_for(declared[i].name());
            } else {
                arguments[i].fixed = declared[i].default_value().value_or(c10::IValue());
            }
        }
        return arguments;
    }

  private:
    const std::string method;
    const c10::ArrayRef<c10::Argument> declared;
    const torch::jit::Graph &graph;
    std::vector<Input> given;
    std::vector<bool> unclaimed;

    static bool is_absent(const Argument &argument) { return !argument.input && !argument.parts; }

    bool is_lone(size_t index) const {
        for (size_t i = 0; i < declared.size(); i++)
            if (i != index && is_needed(declared[i])) return false;
        return index == 0 || is_needed(declared[index]);
    }

    std::string prefix_of(size_t index) const {
        return is_dictionary(declared[index].type()) && is_lone(index) ? "" : declared[index].name();
    }

    void name_lone_input() {
        if (given.size() != 1 || declared.empty() || !is_lone(0) || !example_for(declared[0].type())) return;
        const auto has_its_name = [&](const c10::Argument &argument) { return argument.name() == given[0].name; };
        if (std::none_of(declared.begin(), declared.end(), has_its_name)) given[0].name = declared[0].name();
    }

    // The tensor `x_0` comes before the list `x`, and a lone dictionary takes what is left.
    std::vector<size_t> in_order_of_claims() const {
        std::vector<size_t> order(declared.size());
        std::iota(order.begin(), order.end(), 0);
        std::stable_sort(order.begin(), order.end(),
                         [&](size_t one, size_t other) { return prefix_of(one).size() > prefix_of(other).size(); });
        return order;
    }

    std::string subject(const std::string &name, const c10::TypePtr &type) const {
        return "the argument '" + name + "' of `" + method + "` is " + type->repr_str();
    }

    [[noreturn]] void ask_for_inputs(const std::string &problem) const {
        std::string flags;
        for (size_t i = 0; i < declared.size(); i++)
            if (is_needed(declared[i])) flags += flags_for(declared[i].type(), prefix_of(i), graph.inputs()[i + 1]);
        throw Failure(TB_ERROR_SIGNATURE,
                      problem + ". TorchScript does not record types and shapes, so describe each argument of `" +
                          method + "`:" + flags +
                          " (put in the true types and sizes, in Python's order; a word is a free extent).");
    }

    [[noreturn]] void ask_for(const std::string &name) const {
        ask_for_inputs("the type and shape of the input '" + name + "' are not given");
    }

    void check_scalar(const c10::TypePtr &type, const Input &input) const {
        const c10::ScalarType held = scalar_type_of(input.spec.dtype);
        const bool fits = type->kind() == Kind::FloatType ? c10::isFloatingType(held)
                          : type->kind() == Kind::IntType ? c10::isIntegralType(held, false)
                                                          : held == c10::kBool;
        if (input.spec.rank != 0 || !fits)
            throw Failure(TB_ERROR_SIGNATURE,
                          subject(input.name, type) + ", a scalar. Describe it as" + flags_for(type, input.name));
    }

    Argument build_input(const c10::TypePtr &type, const std::string &name) {
        for (size_t i = 0; i < given.size(); i++) {
            if (!unclaimed[i] || given[i].name != name) continue;
            if (type->kind() != Kind::TensorType) check_scalar(type, given[i]);
            unclaimed[i] = false;
            return {type, i};
        }
        return {type};
    }

    std::vector<Argument> build_tuple(const c10::TupleType &tuple, const std::string &name) {
        std::vector<Argument> parts;
        for (const c10::TypePtr &type : tuple.elements())
            parts.push_back(build(type, joined(name, field_of(tuple, parts.size()))));
        if (std::all_of(parts.begin(), parts.end(), is_absent)) return {};
        for (size_t i = 0; i < parts.size(); i++)
            if (is_absent(parts[i]) && tuple.elements()[i]->kind() != Kind::OptionalType)
                ask_for(joined(name, field_of(tuple, i)));
        return parts;
    }

    std::vector<Argument> build_list(const c10::TypePtr &element, const std::string &name) {
        std::vector<Argument> parts;
        for (Argument part; !is_absent(part = build(element, joined(name, std::to_string(parts.size()))));)
            parts.push_back(part);
        return parts;
    }

    std::vector<Argument> build_dictionary(const c10::DictType &type, const std::string &name) {
        const std::string prefix = joined(name, "");
        std::vector<Argument> parts;
        for (size_t i = 0; i < given.size(); i++) {
            if (!unclaimed[i] || !given[i].name.starts_with(prefix)) continue;
            std::string key = given[i].name.substr(prefix.size());
            if (!example_for(type.getValueType())) key = key.substr(0, key.rfind('_'));
            const bool numbered = type.getKeyType()->kind() == Kind::IntType;
            if (numbered && key != std::to_string(std::atoll(key.c_str()))) continue;
            Argument part = build(type.getValueType(), prefix + key);
            part.key = numbered ? c10::IValue(static_cast<int64_t>(std::atoll(key.c_str()))) : c10::IValue(key);
            if (!is_absent(part)) parts.push_back(part);
        }
        return parts;
    }

    Argument build(const c10::TypePtr &declared_type, const std::string &name) {
        const c10::TypePtr type = without_none(declared_type);
        if (example_for(type)) return build_input(type, name);
        std::vector<Argument> parts = is_dictionary(type) ? build_dictionary(type->expectRef<c10::DictType>(), name)
                                      : type->kind() == Kind::ListType
                                          ? build_list(type->containedType(0), name)
                                          : build_tuple(type->expectRef<c10::TupleType>(), name);
        return parts.empty() ? Argument{type} : Argument{type, std::nullopt, std::move(parts)};
    }

    // From a place among the given specs to one among the model's inputs.
    void number_inputs(Argument &argument, std::vector<Input> &inputs) const {
        if (argument.parts)
            for (Argument &part : *argument.parts) number_inputs(part, inputs);
        if (!argument.input) return;
        inputs.push_back(given[*argument.input]);
        inputs.back().spec.name = nullptr;
        argument.input = inputs.size() - 1;
    }
};

} // namespace

c10::IValue Argument::value_from(std::vector<at::Tensor> &tensors) const {
    if (!input && !parts) return fixed;
    switch (type->kind()) {
    case Kind::TensorType: return std::move(tensors[*input]);
    case Kind::FloatType: return tensors[*input].item<double>();
    case Kind::IntType: return tensors[*input].item<int64_t>();
    case Kind::BoolType: return tensors[*input].item<bool>();
    case Kind::DictType: {
        c10::impl::GenericDict dictionary(type->containedType(0), type->containedType(1));
        for (const Argument &part : *parts) dictionary.insert(part.key, part.value_from(tensors));
        return dictionary;
    }
    case Kind::ListType: {
        c10::impl::GenericList list(type->containedType(0));
        for (const Argument &part : *parts) list.push_back(part.value_from(tensors));
        return list;
    }
    default: {
        std::vector<c10::IValue> values;
        for (const Argument &part : *parts) values.push_back(part.value_from(tensors));
        return c10::ivalue::Tuple::createNamed(std::move(values), type->expect<c10::TupleType>());
    }
    }
}

void Argument::for_each_input(const std::function<void(size_t)> &visit) const {
    if (input) visit(*input);
    if (parts)
        for (const Argument &part : *parts) part.for_each_input(visit);
}

std::vector<Argument> arguments_of(const c10::FunctionSchema &schema, const torch::jit::Graph &graph,
                                   const tb_options &options, std::vector<Input> &inputs) {
    return Matching(schema, graph, options).match(inputs);
}

} // namespace tb
