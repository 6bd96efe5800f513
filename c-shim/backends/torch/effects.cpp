// LibTorch's own alias analysis takes all inputs, and all tensors in lists, to be one, so it would have harmless
// models copied. This one follows each input's memory forwards through the graph.
#include "effects.hpp"

#include "graph.hpp"

namespace tb {
namespace {

using torch::jit::Node;
using torch::jit::Value;
using Values = std::unordered_set<const Value *>;

bool is_tensor(const c10::TypePtr &type) {
    if (const auto optional = type->cast<c10::OptionalType>()) return is_tensor(optional->getElementType());
    return type->kind() == c10::TypeKind::TensorType;
}

// Whether two values of this type can refer to the same changeable thing.
bool is_reference(const c10::TypePtr &type) {
    using Kind = c10::TypeKind;
    const Kind kind = type->kind();
    for (const Kind other : {Kind::TensorType, Kind::ListType, Kind::DictType, Kind::ClassType, Kind::InterfaceType})
        if (kind == other) return true;
    const auto parts = type->containedTypes();
    return kind == Kind::AnyType || std::any_of(parts.begin(), parts.end(), is_reference);
}

bool holds_tensors(const c10::TypePtr &type) {
    const auto list = type->cast<c10::ListType>();
    return is_reference(list ? list->getElementType() : type);
}

bool is_container(const Value *value) {
    return is_reference(value->type()) && !is_tensor(value->type());
}

// These can return their input's memory, although their schemas do not say so.
bool hides_an_alias(const Node *node) {
    const std::string_view name = node->kind().toUnqualString();
    return name.find("dropout") != name.npos || name.find("unsafe_") != name.npos ||
           name.find("atleast_") != name.npos ||
           is_one_of(node, {"type_as", "einsum", "sum_to_size", "to_dense", "dequantize", "conj_physical", "data",
                            "cartesian_prod", "broadcast_tensors", "meshgrid", "cpu"});
}

class Flow {
  public:
    Values written, stored_in, constants;

    void add(Node *node) {
        if (node->kind() == c10::prim::Constant) {
            if (is_tensor(node->output()->type())) constants.insert(node->output());
        } else if (!node->blocks().empty()) {
            add_control(node);
        } else if (node->kind() == c10::prim::SetAttr) {
            store(node->input(0), node);
        } else if (const c10::FunctionSchema *schema = is_opaque(node) ? nullptr : node->maybeSchema()) {
            add_operator(node, *schema);
        } else {
            for (const Value *input : node->inputs()) {
                if (is_opaque(node)) written.insert(input);
                for (const Value *output : node->outputs()) link(input, output);
            }
        }
    }

    // Every value that may refer to, or contain, the memory of one of `sources`.
    Values reach(Values sources) const {
        std::vector<const Value *> pending(sources.begin(), sources.end());
        while (!pending.empty()) {
            const auto [first, last] = links.equal_range(pending.back());
            pending.pop_back();
            for (auto link = first; link != last; ++link)
                if (sources.insert(link->second).second) pending.push_back(link->second);
        }
        return sources;
    }

  private:
    std::unordered_multimap<const Value *, const Value *> links;

    void link(const Value *from, const Value *to) {
        if (!is_reference(from->type()) || !is_reference(to->type())) return;
        links.emplace(from, to);
        // What is later put into one name of a container is in the other too. Modules are told apart, since
        // otherwise all that one holds would seem to be in each of the others.
        if (is_container(from) && is_container(to) && !from->type()->is_module()) links.emplace(to, from);
    }

    void store(const Value *container, const Node *node) {
        stored_in.insert(container);
        for (const Value *input : node->inputs()) link(input, container);
    }

    // The values of a branch or a loop line up from the end of each list.
    void link_ends(c10::ArrayRef<Value *> from, c10::ArrayRef<Value *> to) {
        for (size_t back = 1; back <= std::min(from.size(), to.size()); back++)
            link(from[from.size() - back], to[to.size() - back]);
    }

    void add_control(Node *node) {
        for (torch::jit::Block *block : node->blocks()) {
            link_ends(block->outputs(), node->outputs());
            link_ends(block->outputs(), block->inputs());
            link_ends(node->inputs(), block->inputs());
        }
        link_ends(node->inputs(), node->outputs());
    }

    void add_operator(const Node *node, const c10::FunctionSchema &schema) {
        const auto &arguments = schema.arguments();
        const auto &returns = schema.returns();
        for (size_t i = 0; i < node->inputs().size(); i++) {
            const Value *input = node->input(i);
            const c10::AliasInfo *alias = i < arguments.size() ? arguments[i].alias_info() : nullptr;
            if (alias && alias->isWrite() && !is_one_of(node, {"requires_grad_", "detach_", "retain_grad"})) {
                // To append to a list does not write to the tensors in it.
                const bool changes_list = is_container(input) && !writes_elements(node);
                if (changes_list || is_one_of(node, {"set_", "set_data"})) store(input, node);
                if (!changes_list) written.insert(input);
            } else if (alias && !alias->containedTypes().empty() && alias->containedTypes()[0].isWrite()) {
                written.insert(input);
            }
            for (size_t o = 0; o < node->outputs().size(); o++) {
                const Value *output = node->output(o);
                const bool declared = o < returns.size() && returns[o].alias_info();
                const bool generic = o >= returns.size() || returns[o].type()->hasFreeVariables();
                const bool repacks = is_container(input) && is_container(output) && holds_tensors(output->type());
                if ((alias && declared) || generic || repacks || hides_an_alias(node)) link(input, output);
            }
        }
        add_running_statistics(node);
    }

    static bool writes_elements(const Node *node) {
        return std::string_view(node->kind().toUnqualString()).find("_foreach_") == 0;
    }

    // Normalisation in training mode updates its statistics, and its schema does not say so.
    void add_running_statistics(const Node *node) {
        const Value *statistics = argument_of(node, "running_mean");
        if (!statistics || statistics->mustBeNone()) return;
        for (const char *name : {"training", "use_input_stats"})
            if (const Value *flag = argument_of(node, name))
                if (torch::jit::constant_as<bool>(flag).value_or(true)) written.insert(statistics);
    }
};

// LibTorch counts every operator that could have dropout.
bool draws_numbers(const Node *node) {
    for (const char *name : {"train", "training", "dropout", "dropout_p"}) {
        Value *setting = argument_of(node, name);
        const auto value = setting ? torch::jit::toIValue(setting) : std::nullopt;
        if (value && value->isScalar() && !value->toScalar().toBool()) return false;
    }
    return node->isNondeterministic();
}

// Whether it makes an integer of a tensor's values. A trace keeps sizes in tensors too: those are added to `sizes`.
bool reads_values(const Node *node, Values &sizes) {
    const auto inputs = node->inputs();
    const bool has_data = std::any_of(inputs.begin(), inputs.end(), [&](const Value *input) {
        return holds_tensors(input->type()) && !sizes.count(input);
    });
    if (!has_data && node->blocks().empty()) sizes.insert(node->outputs().begin(), node->outputs().end());
    return has_data && is_one_of(node, {"item", "Int", "IntImplicit", "ScalarImplicit", "tolist"});
}

bool meet(const Values &some, const Values &others) {
    return std::any_of(some.begin(), some.end(), [&](const Value *value) { return others.count(value) > 0; });
}

} // namespace

Effects effects_of(torch::jit::Graph &graph) {
    Effects effects;
    Traits &traits = effects.traits;
    Flow flow;
    Values sizes;
    for (Node *node : nodes_of(graph.block())) {
        flow.add(node);
        traits.draws_numbers |= draws_numbers(node);
        traits.differentiates |= is_one_of(node, {"grad", "backward"});
        traits.shapes_follow_data |= reads_values(node, sizes);
        traits.needs_dense_inputs |=
            is_opaque(node) || is_one_of(node, {"view", "view_as", "_unsafe_view", "view_as_complex", "as_strided",
                                                "as_strided_", "stride", "is_contiguous", "resize_", "resize_as_"});
        traits.shapes_follow_data |= is_opaque(node) ||
                                     is_one_of(node, {"nonzero", "nonzero_numpy", "argwhere", "masked_select", "index",
                                                      "_unique2", "unique_dim", "unique_consecutive", "bincount"}) ||
                                     (is_one_of(node, {"where"}) && node->inputs().size() == 1);
    }

    Values lasting = flow.constants;
    lasting.insert(graph.inputs()[0]);
    const Values state = flow.reach(lasting), attributes = flow.reach({graph.inputs()[0]});
    Values stores;
    for (const Value *container : flow.stored_in)
        if (attributes.count(container)) stores.insert(container);
    traits.has_state = !stores.empty() || meet(flow.written, state);

    for (const Value *argument : graph.inputs().slice(1)) {
        const Values aliases = holds_tensors(argument->type()) ? flow.reach({argument}) : Values();
        effects.writes.push_back(meet(flow.written, aliases));
        effects.keeps.push_back(meet(stores, aliases));
    }
    return effects;
}

} // namespace tb
