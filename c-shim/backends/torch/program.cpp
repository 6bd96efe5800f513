#include "program.hpp"

#include "../guarded.hpp"
#include "file.hpp"
#include "graph.hpp"

namespace tb {

Program::Program(const std::string &path) : module(read_module(path)) {
    if (!module.find_method("forward"))
        throw Failure(TB_ERROR_FILE, "this TorchScript module has no `forward`. Give it one, and save it again.");
    GraphPointer graph = inference_graph(module);
    found_effects = effects_of(*graph);
    if (!found_effects.has_state) freeze(graph, module);
    code = torch::jit::Code(graph, "forward");
}

torch::jit::Stack Program::default_arguments() const {
    torch::jit::Stack stack;
    for (const c10::Argument &argument : schema().arguments())
        stack.push_back(argument.default_value().value_or(c10::IValue()));
    stack[0] = module._ivalue();
    return stack;
}

c10::IValue Program::run(torch::jit::Stack &stack) const {
    try {
        torch::jit::InterpreterState(code).run(stack);
    } catch (...) {
        stack.clear();
        throw;
    }
    c10::IValue result = std::move(stack.back());
    stack.clear();
    return result;
}

} // namespace tb
