#include "arguments.hpp"

#include "../guarded.hpp"

namespace tb {
namespace {

// In the order of tb_dtype.
constexpr c10::ScalarType scalar_types[] = {c10::ScalarType::Undefined,
                                            c10::kFloat,
                                            c10::kDouble,
                                            c10::kChar,
                                            c10::kShort,
                                            c10::kInt,
                                            c10::kLong,
                                            c10::kByte,
                                            c10::kBool,
                                            c10::kComplexFloat,
                                            c10::kComplexDouble};

c10::TypeKind kind_of(const c10::Argument &argument) {
    const auto optional = argument.type()->cast<c10::OptionalType>();
    return (optional ? optional->getElementType() : argument.type())->kind();
}

// An example of what follows `--input NAME=`; null for an argument that cannot be passed.
const char *example_for(c10::TypeKind kind) {
    switch (kind) {
    case c10::TypeKind::TensorType: return "float32:n,SIZE";
    case c10::TypeKind::FloatType: return "float64";
    case c10::TypeKind::IntType: return "int64";
    case c10::TypeKind::BoolType: return "bool";
    default: return nullptr;
    }
}

bool is_needed(const c10::Argument &argument) {
    return !argument.default_value() && argument.type()->kind() != c10::TypeKind::OptionalType;
}

[[noreturn]] void ask_for_inputs(c10::ArrayRef<c10::Argument> arguments, const std::string &problem) {
    std::string flags;
    for (const c10::Argument &argument : arguments)
        if (is_needed(argument)) flags += " --input " + argument.name() + "=" + example_for(kind_of(argument));
    throw Failure(TB_ERROR_SIGNATURE,
                  problem + ". TorchScript does not record types and shapes, so describe each argument of `forward`:" +
                      flags + " (put in the true types and sizes, in Python's order; a word is a free extent).");
}

void check_passable(const c10::Argument &argument, const tb_spec *given) {
    const c10::TypeKind kind = kind_of(argument);
    const std::string subject = "the argument '" + argument.name() + "' of `forward` is " + argument.type()->repr_str();
    if (!example_for(kind))
        throw Failure(TB_ERROR_SIGNATURE, subject + ", which cannot be passed. Wrap the model in a module whose "
                                                    "`forward` takes each tensor as an argument.");
    if (!given || kind == c10::TypeKind::TensorType) return;
    const c10::ScalarType type = scalar_type_of(given->dtype);
    const bool fits = kind == c10::TypeKind::FloatType ? c10::isFloatingType(type)
                      : kind == c10::TypeKind::IntType ? c10::isIntegralType(type, false)
                                                       : type == c10::kBool;
    if (given->rank != 0 || !fits)
        throw Failure(TB_ERROR_SIGNATURE,
                      subject + ", a scalar. Describe it as --input " + argument.name() + "=" + example_for(kind));
}

// The caller's spec for each argument, or null.
std::vector<const tb_spec *> match(c10::ArrayRef<c10::Argument> arguments, const tb_options &options) {
    std::vector<const tb_spec *> matched(arguments.size());
    const size_t count = options.inputs ? options.input_count : 0;
    const bool lone =
        count == 1 && !arguments.empty() && std::none_of(arguments.begin() + 1, arguments.end(), is_needed);
    for (const tb_spec &spec : c10::ArrayRef<tb_spec>(options.inputs, count)) {
        const std::string name = spec.name ? spec.name : "";
        const auto *found = std::find_if(arguments.begin(), arguments.end(),
                                         [&](const c10::Argument &argument) { return argument.name() == name; });
        if (found == arguments.end() && !lone) ask_for_inputs(arguments, "the model has no input '" + name + "'");
        if (tb_dtype_size(spec.dtype) && spec.rank >= 0)
            matched[found == arguments.end() ? 0 : found - arguments.begin()] = &spec;
    }
    return matched;
}

} // namespace

c10::ScalarType scalar_type_of(int32_t dtype) {
    return scalar_types[dtype];
}

int32_t dtype_of(c10::ScalarType type) {
    const auto *found = std::find(std::begin(scalar_types), std::end(scalar_types), type);
    return found == std::end(scalar_types) ? 0 : static_cast<int32_t>(found - scalar_types);
}

std::vector<Input> inputs_of(const c10::FunctionSchema &schema, const tb_options &options) {
    const auto arguments = c10::ArrayRef<c10::Argument>(schema.arguments()).slice(1);
    for (const c10::Argument &argument : arguments)
        if (is_needed(argument)) check_passable(argument, nullptr);

    const std::vector<const tb_spec *> matched = match(arguments, options);
    std::vector<Input> inputs;
    for (size_t i = 0; i < arguments.size(); i++) {
        if (matched[i]) {
            check_passable(arguments[i], matched[i]);
            inputs.push_back({arguments[i].name(), i + 1, kind_of(arguments[i]), *matched[i]});
            inputs.back().spec.name = nullptr;
        } else if (is_needed(arguments[i])) {
            ask_for_inputs(arguments, "the type and shape of the input '" + arguments[i].name() + "' are not given");
        }
    }
    return inputs;
}

c10::IValue argument_from(const Input &input, at::Tensor tensor) {
    switch (input.kind) {
    case c10::TypeKind::FloatType: return tensor.item<double>();
    case c10::TypeKind::IntType: return tensor.item<int64_t>();
    case c10::TypeKind::BoolType: return tensor.item<bool>();
    default: return tensor;
    }
}

} // namespace tb
