#include "forgiving.hpp"

#include <ATen/ops/eye.h>
#include <ATen/ops/full_like.h>
#include <torch/csrc/jit/runtime/custom_operator.h>

namespace tb {
namespace {

namespace jit = torch::jit;

// Integers and masks become `whole`. Square matrices become the identity, and other reals a probability.
c10::IValue harmless(const c10::IValue &value, int whole) {
    if (value.isList()) {
        const c10::impl::GenericList items = value.toList().copy();
        for (size_t i = 0; i < items.size(); i++) items.set(i, harmless(items.get(i), whole));
        return items;
    }
    if (!value.isTensor() || !value.toTensor().defined()) return value;
    const at::Tensor &tensor = value.toTensor();
    if (!tensor.is_floating_point() && !tensor.is_complex()) return at::full_like(tensor, whole);
    const bool is_square = tensor.dim() > 1 && tensor.size(-1) == tensor.size(-2);
    const at::Tensor zeros = tensor.nan_to_num().mul(0); // which autograd can follow
    return is_square ? zeros.add(at::eye(tensor.size(-1), tensor.options())) : zeros.add(0.5);
}

// Its operands are those of an operator, and then the address of that operator's node.
void run_forgiving(jit::Stack &stack) {
    const auto count = static_cast<size_t>(jit::pop(stack).toInt());
    jit::Operation operation = reinterpret_cast<const jit::Node *>(jit::pop(stack).toInt())->getOperation();
    const jit::Stack given = jit::pop(stack, count - 1);
    std::exception_ptr failure;
    for (const int whole : {-1, 0, 1}) {
        try {
            jit::Stack own;
            for (const c10::IValue &operand : given) own.push_back(whole < 0 ? operand : harmless(operand, whole));
            operation(own);
            stack.insert(stack.end(), own.begin(), own.end());
            return;
        } catch (const std::exception &) {
            if (!failure) failure = std::current_exception();
        }
    }
    std::rethrow_exception(failure);
}

bool always_raises(jit::Block *block) {
    return std::any_of(block->nodes().begin(), block->nodes().end(), [](jit::Node *node) {
        const auto branches = node->blocks();
        return node->kind() == c10::prim::RaiseException ||
               (node->kind() == c10::prim::If && std::all_of(branches.begin(), branches.end(), always_raises));
    });
}

using Values = std::unordered_set<const jit::Value *>;

// Adds the numbers and truth values that come of tensors' values, and not just of their shapes.
void find_data(jit::Block *block, Values &data) {
    for (jit::Node *node : block->nodes()) {
        bool follows = is_one_of(node, {"item", "tolist", "equal", "allclose", "is_nonzero", "ScalarImplicit"});
        for (const jit::Value *input : node->inputs())
            follows |= input->type()->cast<c10::TensorType>()
                           ? is_one_of(node, {"Bool", "Int", "Float", "IntImplicit", "FloatImplicit"})
                           : data.count(input) > 0;
        for (jit::Block *inner : node->blocks()) {
            find_data(inner, data);
            for (const jit::Value *result : inner->outputs()) follows |= data.count(result) > 0;
        }
        if (follows) data.insert(node->outputs().begin(), node->outputs().end());
    }
}

} // namespace

GraphPointer forgiving_copy(jit::Graph &graph) {
    static const jit::RegisterOperators registered(
        {jit::Operator("tensorbridge::forgiving(...) -> ...", run_forgiving, c10::AliasAnalysisKind::CONSERVATIVE)});
    const c10::Symbol name = c10::Symbol::fromQualString("tensorbridge::forgiving");
    GraphPointer copy = graph.copy();
    Values data;
    find_data(graph.block(), data);
    const std::vector<jit::Node *> originals = nodes_of(graph.block()), nodes = nodes_of(copy->block());
    for (size_t i = 0; i < nodes.size(); i++) {
        jit::Node *node = nodes[i];
        const jit::WithInsertPoint before(node);
        const c10::FunctionSchema *schema = node->maybeSchema();
        if (node->kind() == c10::prim::If && data.count(originals[i]->input())) {
            for (const size_t branch : {0, 1})
                if (always_raises(node->blocks()[branch])) node->replaceInput(0, copy->insertConstant(branch == 1));
        } else if (node->kind().is_aten() && schema && !schema->is_vararg()) {
            jit::Value *address = copy->insertConstant(reinterpret_cast<int64_t>(originals[i]));
            jit::Node *stand_in = copy->insertNode(copy->create(name, node->inputs(), node->outputs().size()));
            stand_in->addInput(address);
            for (size_t o = 0; o < node->outputs().size(); o++) stand_in->output(o)->copyMetadata(node->output(o));
            node->replaceAllUsesWith(stand_in);
            node->destroy();
        }
    }
    return copy;
}

} // namespace tb
