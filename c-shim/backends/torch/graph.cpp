#include "graph.hpp"

#include <torch/csrc/jit/passes/dead_code_elimination.h>
#include <torch/csrc/jit/passes/inline_fork_wait.h>
#include <torch/csrc/jit/passes/inliner.h>

namespace tb {
namespace jit = torch::jit;
namespace {

void set_argument(jit::Node *node, const char *name, const c10::IValue &value) {
    const jit::Value *given = argument_of(node, name);
    if (!given || given->node()->kind() != c10::prim::Constant) return;
    const jit::WithInsertPoint before(node);
    node->replaceInput(*node->schema().argumentIndexWithName(name), node->owningGraph()->insertConstant(value));
}

// Tracing writes the mode into each operator, where `eval` does not reach it. A script calls these operators through
// torch.nn.functional, so one that asks for dropout in every mode keeps it.
void leave_traced_training(const jit::Module &module) {
    for (const jit::Method &method : module.get_methods()) {
        for (jit::Node *node : nodes_of(method.graph()->block())) {
            if (!node->kind().is_aten()) continue;
            const jit::Value *statistics = argument_of(node, "running_mean");
            if (statistics && statistics->mustBeNone()) continue;
            for (const char *name : {"train", "training", "use_input_stats"}) set_argument(node, name, false);
            set_argument(node, "dropout_p", 0.0);
        }
    }
}

void move_to_cpu(jit::Graph &graph) {
    for (jit::Node *node : nodes_of(graph.block())) {
        const jit::WithInsertPoint before(node);
        if (is_one_of(node, {"cuda"})) {
            node->output()->replaceAllUsesWith(node->input(0));
            node->destroy();
        } else if (node->outputs().size() == 1 && node->output()->type()->kind() == c10::TypeKind::DeviceObjType) {
            node->output()->replaceAllUsesWith(graph.insertConstant(c10::Device(c10::kCPU)));
        }
    }
}

// Dropout that is off returns its very input, which LibTorch's passes do not know: they would drop a write through it.
void remove_idle_nodes(jit::Graph &graph) {
    for (jit::Node *node : nodes_of(graph.block())) {
        if (is_one_of(node, {"dropout", "feature_dropout", "alpha_dropout", "feature_alpha_dropout"})) {
            if (jit::constant_as<bool>(node->input(2)).value_or(true)) continue;
            node->output()->replaceAllUsesWith(node->input(0));
            node->destroy();
        } else if (is_one_of(node, {"warn"})) {
            node->destroy();
        }
    }
}

// Replaces each read of an attribute that is never assigned, and that `wanted` accepts, with its value.
template <class Wanted> void fold_attributes(jit::Graph &graph, const jit::Module &module, Wanted wanted) {
    const std::vector<jit::Node *> nodes = nodes_of(graph.block());
    std::unordered_set<std::string> assigned;
    for (const jit::Node *node : nodes) {
        if (is_opaque(node)) return;
        if (node->kind() == c10::prim::SetAttr) assigned.insert(node->s(c10::attr::name));
    }
    std::unordered_map<const jit::Value *, jit::ObjectPtr> objects{{graph.inputs()[0], module._ivalue()}};
    for (jit::Node *node : nodes) {
        if (node->kind() != c10::prim::GetAttr || assigned.count(node->s(c10::attr::name))) continue;
        const auto owner = objects.find(node->input());
        if (owner == objects.end()) continue;
        c10::IValue value = owner->second->getAttr(node->s(c10::attr::name));
        if (value.isObject()) {
            objects.emplace(node->output(), value.toObject());
        } else if (wanted(value)) {
            if (value.isTensor() && value.toTensor().defined()) value = value.toTensor().detach();
            const jit::WithInsertPoint before(node);
            if (const auto constant = jit::tryInsertConstant(graph, value))
                node->output()->replaceAllUsesWith(*constant);
        }
    }
}

// `with` blocks, and calls through a module's interface, as calls that can be inlined. Returns whether it found any.
bool expose_calls(jit::Graph &graph, const jit::Module &module) {
    const std::vector<jit::Node *> nodes = nodes_of(graph.block());
    std::unordered_set<std::string> assigned;
    for (const jit::Node *node : nodes)
        if (node->kind() == c10::prim::SetAttr) assigned.insert(node->s(c10::attr::name));
    std::unordered_map<const jit::Value *, jit::ObjectPtr> objects{{graph.inputs()[0], module._ivalue()}};
    bool found = false;
    for (jit::Node *node : nodes) {
        if (node->kind() == c10::prim::GetAttr && objects.count(node->input())) {
            const c10::IValue value = objects[node->input()]->getAttr(node->s(c10::attr::name));
            if (!value.isObject() || assigned.count(node->s(c10::attr::name))) continue;
            objects.emplace(node->output(), value.toObject());
            if (node->output()->type()->kind() != c10::TypeKind::InterfaceType) continue;
            node->output()->setType(value.toObjectRef().type());
            found = true;
        } else if (node->kind() == c10::prim::Enter || node->kind() == c10::prim::Exit) {
            const bool enters = node->kind() == c10::prim::Enter;
            const jit::WithInsertPoint before(node);
            std::vector<jit::Value *> inputs(enters ? 1 : 4, graph.insertConstant(c10::IValue()));
            inputs[0] = node->input(0);
            jit::Node *call = graph.insertNode(graph.create(c10::prim::CallMethod, inputs));
            call->s_(c10::attr::name, enters ? "__enter__" : "__exit__")->output()->setType(node->output()->type());
            node->output()->replaceAllUsesWith(call->output());
            node->destroy();
            found = true;
        }
    }
    return found;
}

bool has_real_weights(const jit::Node *node) {
    jit::Value *weight = argument_of(node, "weight");
    const auto value = weight ? jit::toIValue(weight) : std::nullopt;
    return value && value->isTensor() && value->toTensor().is_floating_point();
}

// A layer's result that nothing else reads can take the activation in place, which saves a pass over fresh memory.
void activate_in_place(jit::Graph &graph) {
    for (jit::Node *node : nodes_of(graph.block())) {
        if (!is_one_of(node, {"relu", "tanh", "sigmoid", "silu", "elu", "leaky_relu", "hardtanh"})) continue;
        const jit::Node *layer = node->input(0)->node();
        if (node->input(0)->uses().size() != 1 || layer->owningBlock() != node->owningBlock()) continue;
        if (!is_one_of(layer, {"linear", "conv1d", "conv2d", "conv3d", "_convolution"})) continue;
        if (!has_real_weights(layer)) continue;
        node->replaceWithNewSymbol(c10::Symbol::aten(std::string(node->kind().toUnqualString()) + "_"));
        node->destroy();
    }
}

} // namespace

std::vector<jit::Node *> nodes_of(jit::Block *block) {
    std::vector<jit::Node *> nodes;
    for (jit::Node *node : block->nodes()) {
        nodes.push_back(node);
        for (jit::Block *inner : node->blocks())
            for (jit::Node *inner_node : nodes_of(inner)) nodes.push_back(inner_node);
    }
    return nodes;
}

bool is_one_of(const jit::Node *node, std::initializer_list<std::string_view> names) {
    return std::find(names.begin(), names.end(), node->kind().toUnqualString()) != names.end();
}

bool is_opaque(const jit::Node *node) {
    return is_one_of(node, {"CallMethod", "CallFunction", "fork", "awaitable", "Enter", "Exit"});
}

jit::Value *argument_of(const jit::Node *node, const char *name) {
    const c10::FunctionSchema *schema = node->maybeSchema();
    const auto index = schema ? schema->argumentIndexWithName(name) : std::nullopt;
    return index && static_cast<size_t>(*index) < node->inputs().size() ? node->input(*index) : nullptr;
}

GraphPointer inference_graph(jit::Module &module, const std::string &method) {
    for (const jit::Module &part : module.modules())
        if (part.hasattr("training") && part.is_training()) leave_traced_training(part);
    module.eval();

    GraphPointer graph = module.get_method(method).graph()->copy();
    jit::Inline(*graph);
    while (expose_calls(*graph, module)) jit::Inline(*graph);
    jit::InlineForkWait(graph);
    move_to_cpu(*graph);
    fold_attributes(*graph, module, [](const c10::IValue &value) {
        return value.isBool() || value.isInt() || value.isDouble() || value.isString() || value.isNone();
    });
    remove_idle_nodes(*graph);
    return jit::GraphFunction(method, graph, nullptr).optimized_graph();
}

void freeze(GraphPointer &graph, const jit::Module &module, bool reuse_memory) {
    fold_attributes(*graph, module, [](const c10::IValue &value) { return value.isTensor(); });
    jit::EliminateDeadCode(graph);
    if (reuse_memory) activate_in_place(*graph);
}

} // namespace tb
