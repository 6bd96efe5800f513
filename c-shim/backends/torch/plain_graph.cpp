#include "plain_graph.hpp"

#include "../guarded.hpp"
#include "specs.hpp"

#include <iomanip>
#include <sstream>

namespace tb {
namespace {

namespace jit = torch::jit;

std::string json_string(std::string_view text) {
    std::string json = "\"";
    for (const char letter : text) {
        char escaped[8];
        std::snprintf(escaped, sizeof escaped, "\\u%04x", static_cast<unsigned char>(letter));
        const bool is_special = letter == '"' || letter == '\\' || static_cast<unsigned char>(letter) < ' ';
        json += is_special ? std::string(escaped) : std::string(1, letter);
    }
    return json + '"';
}

template <class Items, class Write> std::string array(Items &&items, Write write) {
    std::string json;
    for (auto &&item : items) json += (json.empty() ? "" : ",") + c10::str(write(item));
    return "[" + json + "]";
}

std::string object(std::initializer_list<std::pair<const char *, std::string>> fields) {
    std::string json;
    for (const auto &[name, value] : fields)
        if (!value.empty()) json += (json.empty() ? "" : ",") + json_string(name) + ":" + value;
    return "{" + json + "}";
}

std::string numbers(c10::IntArrayRef values) {
    return array(values, [](int64_t value) { return value; });
}

std::string identities(c10::ArrayRef<jit::Value *> values) {
    return array(values, [](const jit::Value *value) { return value->unique(); });
}

// The innermost line of the user's own Python.
std::string place_of(const jit::Node *node) {
    std::vector<jit::SourceRange> ranges;
    if (node->callstack())
        for (const auto &entry : (*node->callstack())->vec()) ranges.push_back(std::get<1>(entry));
    ranges.push_back(node->sourceRange());
    for (auto range = ranges.rbegin(); range != ranges.rend(); ++range) {
        const auto place = range->findSourceRangeThatGenerated().value_or(*range).file_line_col();
        const std::string file = place ? std::get<0>(*place) : "";
        if (file.empty() || file.find("-packages/torch/") != std::string::npos) continue;
        return json_string(c10::str(file.substr(file.rfind('/') + 1), ", line ", std::get<1>(*place)));
    }
    return "";
}

class Writer {
  public:
    std::string bytes;
    std::vector<std::string> tensors;

    // `name` is the path of attributes that leads to it.
    std::string value(const c10::IValue &held, const std::string &name = "", bool is_parameter = false) {
        const auto part = [&](const c10::IValue &inner) { return value(inner); };
        const auto entry = [&](const auto &pair) { return "[" + value(pair.key()) + "," + value(pair.value()) + "]"; };
        if (held.isNone() || (held.isTensor() && !held.toTensor().defined())) return "null";
        if (held.isBool()) return held.toBool() ? "true" : "false";
        if (held.isString()) return json_string(held.toStringRef());
        if (held.isDevice()) return json_string("cpu");
        if (held.isInt()) return object({{"int", json_string(std::to_string(held.toInt()))}});
        if (held.isDouble()) return object({{"float", json_string(c10::str(std::setprecision(17), held.toDouble()))}});
        if (held.isComplexDouble()) {
            const c10::complex<double> number = held.toComplexDouble();
            return object({{"complex", "[" + value(number.real()) + "," + value(number.imag()) + "]"}});
        }
        if (held.isEnum()) return value(held.toEnumHolder()->value());
        if (held.isList()) return object({{"list", array(held.toListRef(), part)}});
        if (held.isTuple()) return object({{"tuple", array(held.toTupleRef().elements(), part)}});
        if (held.isGenericDict()) return object({{"dictionary", array(held.toGenericDict(), entry)}});
        if (held.isTensor()) return tensor(held.toTensor(), name, is_parameter);
        if (held.isObject()) return attributes(held.toObjectRef(), name);
        return object({{"unsupported", json_string(held.type()->repr_str())}});
    }

    std::string argument(const Argument &given) {
        if (given.input)
            return object({{"input", std::to_string(*given.input)}, {"type", json_string(given.type->str())}});
        if (!given.parts) return value(given.fixed);
        const auto part = [&](const Argument &inner) { return argument(inner); };
        const auto entry = [&](const Argument &inner) { return "[" + value(inner.key) + "," + argument(inner) + "]"; };
        if (given.type->kind() == c10::TypeKind::DictType) return object({{"dictionary", array(*given.parts, entry)}});
        return object({{given.type->kind() == c10::TypeKind::ListType ? "list" : "tuple", array(*given.parts, part)}});
    }

    std::string block(jit::Block *written) {
        return object({{"inputs", identities(written->inputs())},
                       {"nodes", array(written->nodes(), [&](jit::Node *each) { return node(each); })},
                       {"outputs", identities(written->outputs())}});
    }

  private:
    static constexpr int deepest_module = 200;
    std::unordered_map<const c10::TensorImpl *, size_t> known;
    int depth = 0;

    std::string tensor(const at::Tensor &held, const std::string &name, bool is_parameter) {
        const auto [found, is_new] = known.emplace(held.unsafeGetTensorImpl(), tensors.size());
        if (is_new) {
            const at::Tensor plain = held.is_quantized() ? held.dequantize() : held.detach().to_dense();
            const at::Tensor dense = plain.resolve_conj().resolve_neg().contiguous();
            const int32_t dtype = dtype_of(dense.scalar_type());
            tensors.push_back(
                object({{"dtype", json_string(dtype ? tb_dtype_name(dtype) : toString(dense.scalar_type()))},
                        {"shape", numbers(dense.sizes())},
                        {"start", std::to_string(bytes.size())},
                        {"end", std::to_string(bytes.size() + dense.nbytes())},
                        {"name", name.empty() ? "" : json_string(name)},
                        {"parameter", is_parameter ? "true" : ""},
                        {"frozen", held.requires_grad() ? "" : "true"},
                        {"strided", plain.is_contiguous() ? "" : "true"}}));
            bytes.append(static_cast<const char *>(dense.const_data_ptr()), dense.nbytes());
        }
        return object({{"tensor", std::to_string(found->second)}});
    }

    std::string attributes(const c10::ivalue::Object &owner, const std::string &name) {
        if (++depth > deepest_module) throw Failure(TB_ERROR_FILE, "its modules hold each other without end.");
        const auto type = owner.type();
        std::vector<size_t> slots(type->numAttributes());
        std::iota(slots.begin(), slots.end(), 0);
        // A list such as an LSTM's _flat_weights repeats tensors that have names of their own.
        std::stable_partition(slots.begin(), slots.end(), [&](size_t slot) { return !owner.getSlot(slot).isList(); });
        const std::string json = array(slots, [&](size_t slot) {
            const std::string &own = type->getAttributeName(slot), path = name.empty() ? own : name + "." + own;
            return "[" + json_string(own) + "," +
                   value(owner.getSlot(slot), path, type->is_module() && type->is_parameter(slot)) + "]";
        });
        depth--;
        return object({{"object", json}});
    }

    static std::string schema_of(const c10::FunctionSchema &schema) {
        const auto parameter = [](const c10::Argument &each) {
            const bool is_written = each.alias_info() && each.alias_info()->isWrite();
            return object({{"name", json_string(each.name())}, {"written", is_written ? "true" : ""}});
        };
        return object(
            {{"overload", json_string(schema.overload_name())}, {"parameters", array(schema.arguments(), parameter)}});
    }

    std::string node(jit::Node *written) {
        const c10::FunctionSchema *schema = written->maybeSchema();
        const bool is_constant = written->kind() == c10::prim::Constant;
        const auto constant = is_constant ? jit::toIValue(written->output()) : std::nullopt;
        const auto type = [](const jit::Value *output) { return json_string(output->type()->str()); };
        const auto tested = [](const c10::TypePtr &each) { return json_string(each->str()); };
        return object(
            {{"kind", json_string(written->kind().toQualString())},
             {"inputs", identities(written->inputs())},
             {"outputs", identities(written->outputs())},
             {"types", array(written->outputs(), type)},
             {"blocks", array(written->blocks(), [&](jit::Block *inner) { return block(inner); })},
             {"schema", schema ? schema_of(*schema) : ""},
             {"value", constant ? value(*constant) : ""},
             {"name", written->hasAttribute(c10::attr::name) ? json_string(written->s(c10::attr::name)) : ""},
             {"tested", written->hasAttribute(c10::attr::types) ? array(written->tys(c10::attr::types), tested) : ""},
             {"place", is_constant ? "" : place_of(written)}});
    }
};

} // namespace

PlainGraph plain_graph_of(const Script &script) {
    Writer writer;
    std::string json =
        object({{"real", json_string(script.traits.defaults_to_float64 ? "float64" : "float32")},
                {"self", writer.value(script.module._ivalue())},
                {"arguments", array(script.arguments, [&](const auto &each) { return writer.argument(each); })},
                {"body", writer.block(script.graph->block())},
                {"tensors", array(writer.tensors, [](const std::string &each) { return each; })}});
    return {std::move(json), std::move(writer.bytes)};
}

} // namespace tb
