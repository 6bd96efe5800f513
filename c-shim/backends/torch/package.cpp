#include "package.hpp"

#include "../guarded.hpp"
#include "file.hpp"
#include "specs.hpp"
#include "wrapper.hpp"

#include <caffe2/serialize/inline_container.h>
#include <torch/csrc/jit/frontend/parser.h>
#include <torch/csrc/jit/frontend/tree_views.h>
#include <torch/version.h>

// Earlier versions have no loader, or one for another layout of the package.
#if TORCH_VERSION_MAJOR > 2 || TORCH_VERSION_MINOR >= 8
#include <torch/csrc/inductor/aoti_package/model_package_loader.h>

#include <thread>

namespace tb {
namespace {

namespace jit = torch::jit;

// How arguments or results are nested: a tensor, a tuple or list of parts, or a dictionary of them.
struct Nesting {
    bool is_tensor = false;
    std::vector<std::string> keys;
    std::vector<Nesting> parts;
};

// LibTorch exports no reader of JSON, but this much of it is Python too.
jit::Expr parse_json(const std::string &text) {
    return jit::Parser(std::make_shared<jit::Source>(text)).parseExp();
}

Nesting nesting_from(const jit::DictLiteral &node) {
    const auto field = [&](size_t index) { return node.value_inputs()[index]; }; // type, context, children
    Nesting nesting;
    nesting.is_tensor = field(0).kind() != jit::TK_STRINGLITERAL;
    if (nesting.is_tensor) return nesting;
    for (const jit::Expr &child : jit::ListLiteral(field(2)).inputs())
        nesting.parts.push_back(nesting_from(jit::DictLiteral(child)));
    const std::string type = jit::StringLiteral(field(0)).text();
    if (type != "builtins.dict" && type != "collections.OrderedDict") return nesting;
    for (const jit::Expr &key : jit::ListLiteral(parse_json(jit::StringLiteral(field(1)).text())).inputs())
        nesting.keys.push_back(key.kind() == jit::TK_CONST ? jit::Const(key).text() : jit::StringLiteral(key).text());
    return nesting;
}

Nesting nesting_in(const std::string &tree_spec) {
    return nesting_from(jit::DictLiteral(jit::ListLiteral(parse_json(tree_spec)).inputs()[1]));
}

void add_names(const Nesting &nesting, const std::string &name, std::vector<std::string> &names) {
    if (nesting.is_tensor) names.push_back(name);
    for (size_t i = 0; i < nesting.parts.size(); i++)
        add_names(nesting.parts[i],
                  (name.empty() ? "" : name + "_") + (nesting.keys.empty() ? std::to_string(i) : nesting.keys[i]),
                  names);
}

// The package has the names of keyword arguments, but not those of the others.
std::vector<std::string> input_names(const Nesting &call) {
    const Nesting &positional = call.parts.at(0), &keywords = call.parts.at(1);
    std::vector<std::string> names;
    if (positional.parts.size() + keywords.parts.size() == 1) {
        const Nesting &lone = (positional.parts.empty() ? keywords : positional).parts[0];
        if (!lone.keys.empty()) return add_names(lone, "", names), names;
    }
    add_names(positional, "input", names);
    add_names(keywords, "", names);
    return names;
}

c10::IValue nested(const Nesting &nesting, std::vector<at::Tensor> &tensors, size_t &next) {
    if (nesting.is_tensor) return tensors.at(next).defined() ? std::move(tensors[next++]) : (next++, c10::IValue());
    std::vector<c10::IValue> parts;
    for (const Nesting &part : nesting.parts) parts.push_back(nested(part, tensors, next));
    if (nesting.keys.empty()) return c10::ivalue::Tuple::create(std::move(parts));
    c10::impl::GenericDict dictionary(c10::StringType::get(), c10::AnyType::get());
    for (size_t i = 0; i < parts.size(); i++) dictionary.insert(nesting.keys[i], std::move(parts[i]));
    return dictionary;
}

bool fits(const tb_spec &given, const tb_spec &own) {
    const auto agree = [](int64_t one, int64_t other) { return one < 0 || other < 0 || one == other; };
    return given.dtype == own.dtype && given.rank == own.rank &&
           std::equal(own.shape, own.shape + own.rank, given.shape, agree);
}

class Package : public Program {
  public:
    Package(const std::string &path, Wrapper read, const tb_options &options)
        : wrapper(std::move(read)),
          loader(path, "model", false,
                 wrapper.traits.has_state ? 1 : std::max(std::thread::hardware_concurrency(), 1U)) {
        const std::vector<std::string> call = loader.get_call_spec(), names = input_names(nesting_in(call.at(0)));
        results = nesting_in(call.at(1));
        traits = wrapper.traits;
        if (names.size() != wrapper.inputs.size())
            throw Failure(TB_ERROR_SIGNATURE, "this AOTInductor package has arguments that are not tensors. Make them "
                                              "attributes of the model, and export it again.");
        for (size_t i = 0; i < names.size(); i++) add_input(names[i], wrapper.inputs[i]);
        take_from_caller(inputs_in(options));
        tie_extents();
    }

    c10::IValue run(std::vector<at::Tensor> &tensors, std::vector<c10::IValue> &) const override {
        check(tensors);
        const c10::InferenceMode inference;
        std::vector<at::Tensor> flat = loader.run(tensors);
        size_t next = 0;
        return nested(results, flat, next);
    }

  private:
    struct Place {
        size_t input, axis;
    };

    const Wrapper wrapper;
    mutable torch::inductor::AOTIModelPackageLoader loader;
    Nesting results;
    std::vector<std::pair<Place, Place>> equal_extents;

    const Extent &extent_at(Place place) const { return wrapper.inputs[place.input].extents[place.axis]; }
    int64_t &code_at(Place place) { return inputs[place.input].spec.shape[place.axis]; }
    std::string words_for(Place place) const {
        return c10::str("axis ", place.axis, " of '", inputs[place.input].name, "'");
    }

    void add_input(const std::string &name, const WrapperInput &own) {
        if (!own.dtype || !own.is_dense)
            throw Failure(TB_ERROR_SIGNATURE,
                          "the input '" + name +
                              "' has a type or strides that cannot be passed. Export the model again, with contiguous "
                              "float32 or float64 examples.");
        tb_spec spec{nullptr, own.dtype, static_cast<int32_t>(own.extents.size()), {}};
        for (size_t axis = 0; axis < own.extents.size(); axis++)
            spec.shape[axis] = own.extents[axis].least == own.extents[axis].most ? own.extents[axis].most : TB_ANY;
        inputs.push_back({name, spec, own.is_written ? "the model can write to its input" : nullptr});
    }

    // An unnamed input takes the caller's name for it, where no other input has that type and shape.
    void take_from_caller(c10::ArrayRef<tb_spec> given) {
        const auto is_given = [&](const Input &input) {
            return std::any_of(given.begin(), given.end(),
                               [&](const tb_spec &spec) { return input.name == spec.name; });
        };
        for (const tb_spec &spec : given) {
            std::vector<Input *> found;
            for (Input &input : inputs)
                if (input.name == spec.name) found = {&input};
            if (found.empty())
                for (Input &input : inputs)
                    if (input.name.starts_with("input_") && !is_given(input) && fits(spec, input.spec))
                        found.push_back(&input);
            if (found.size() > 1)
                throw Failure(TB_ERROR_SIGNATURE,
                              c10::str("'", spec.name, "' could be '", found[0]->name, "' or '", found[1]->name,
                                       "': AOTInductor keeps the names of keyword arguments only. Use those names, or "
                                       "give torch.export.export its examples as kwargs."));
            if (found.empty() || !fits(spec, found[0]->spec)) continue; // the core says what is wrong
            found[0]->name = spec.name;
            for (int32_t axis = 0; axis < spec.rank; axis++)
                if (found[0]->spec.shape[axis] < 0) found[0]->spec.shape[axis] = spec.shape[axis];
        }
    }

    // A free extent that the code does not read equals one that it does, with the same bounds.
    void tie_extents() {
        std::vector<Place> read, unread;
        int64_t unused_code = TB_ANY - 1;
        for (size_t input = 0; input < inputs.size(); input++) {
            for (size_t axis = 0; axis < wrapper.inputs[input].extents.size(); axis++) {
                const Place place{input, axis};
                unused_code = std::min(unused_code, code_at(place) - 1);
                if (extent_at(place).least != extent_at(place).most)
                    (extent_at(place).is_read ? read : unread).push_back(place);
            }
        }
        for (const Place place : read)
            if (code_at(place) == TB_ANY) code_at(place) = unused_code--;
        for (const Place place : unread) {
            std::vector<Place> alike;
            for (const Place other : read)
                if (extent_at(other).least == extent_at(place).least && extent_at(other).most == extent_at(place).most)
                    alike.push_back(other);
            if (alike.size() > 1) std::erase_if(alike, [&](Place other) { return code_at(other) != code_at(place); });
            if (alike.empty() && code_at(place) >= 0) continue;
            if (alike.empty())
                throw Failure(TB_ERROR_SIGNATURE,
                              "AOTInductor does not record which other extent " + words_for(place) +
                                  " follows. Describe every input with --input, with one word for extents that are "
                                  "equal, and sizes for those that are related in another way.");
            equal_extents.emplace_back(place, alike[0]);
            if (code_at(place) < 0) code_at(place) = code_at(alike[0]);
        }
    }

    void check(const std::vector<at::Tensor> &tensors) const {
        const auto size_at = [&](Place place) { return tensors[place.input].size(static_cast<int64_t>(place.axis)); };
        const auto refuse = [&](Place place, const std::string &wanted) {
            throw Failure(TB_ERROR_SHAPE, c10::str(words_for(place), " has ", size_at(place),
                                                   " elements, but the model was compiled for ", wanted,
                                                   ". Pass that, or export it with other dynamic_shapes."));
        };
        for (size_t input = 0; input < tensors.size(); input++) {
            for (size_t axis = 0; axis < wrapper.inputs[input].extents.size(); axis++) {
                const Place place{input, axis};
                const Extent &extent = extent_at(place);
                if (size_at(place) > extent.most) refuse(place, c10::str("at most ", extent.most));
                // PyTorch writes 2 for an extent with no bound, and runs such a model on 0 and 1 itself.
                if (extent.least > 2 && size_at(place) < extent.least)
                    refuse(place, c10::str("at least ", extent.least));
            }
        }
        for (const auto &[place, other] : equal_extents)
            if (size_at(place) != size_at(other)) refuse(place, "as many as " + words_for(other));
    }
};

// Empty unless the file is such a package.
std::string wrapper_source(const std::string &path) {
    std::optional<caffe2::serialize::PyTorchStreamReader> archive;
    try {
        archive.emplace(path);
    } catch (const c10::Error &) {
        return ""; // the reader of TorchScript says what it is
    }
    bool is_package = false;
    for (const std::string &name : archive->getAllRecords()) {
        is_package |= name.starts_with("data/aotinductor/");
        if (!name.starts_with("data/aotinductor/model/") || !name.ends_with("wrapper.cpp")) continue;
        const auto [data, size] = archive->getRecord(name);
        return {static_cast<const char *>(data.get()), size};
    }
    if (!is_package) return "";
    throw Failure(TB_ERROR_FILE, "this AOTInductor package has no model called 'model' with its source. Make it with "
                                 "torch._inductor.aoti_compile_and_package(program, package_path='model.pt2').");
}

} // namespace

ProgramPointer open_package(const std::string &path, const tb_options &options) {
    const std::string source = wrapper_source(path);
    if (source.empty()) return nullptr;
    if (options.signature && *options.signature)
        throw Failure(TB_ERROR_ARGUMENT,
                      "an AOTInductor package has no methods to choose from. Leave out --signature.");
    load_whole_libtorch();
    try {
        return std::make_unique<Package>(path, read_wrapper(source), options);
    } catch (const Failure &) {
        throw;
    } catch (const std::exception &exception) {
        throw Failure(TB_ERROR_FILE, "LibTorch cannot load this AOTInductor package (" + reason_of(exception) +
                                         "). It holds machine code: make it again for the CPU, on this machine and "
                                         "with LibTorch's version of PyTorch.");
    }
}

} // namespace tb

#else

tb::ProgramPointer tb::open_package(const std::string &, const tb_options &) {
    return nullptr;
}

#endif
