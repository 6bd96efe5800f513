// The border between a C++ back end and the core, which no exception crosses.
#pragma once

#include "tensorbridge_backend.h"

#include <cstring>
#include <new>
#include <stdexcept>
#include <string>

namespace tb {

// A failure whose message is ready for the user.
struct Failure : std::runtime_error {
    Failure(tb_status status, const std::string &message) : std::runtime_error(message), status(status) {}
    tb_status status;
};

// LibTorch's allocator has an error of its own, and its interpreter keeps only the words of any.
inline bool is_out_of_memory(const std::exception &exception) {
    return std::strstr(exception.what(), "bad_alloc") || std::strstr(exception.what(), "can't allocate memory");
}

// Runs `body`. What the runtime itself throws becomes `status`, in the words of `explain`.
template <class Body, class Explain>
tb_status guarded(tb_error *error, tb_status status, Body body, Explain explain) noexcept {
    try {
        try {
            return body();
        } catch (const std::exception &exception) {
            if (is_out_of_memory(exception)) return tb_out_of_memory(error);
            if (const auto *failure = dynamic_cast<const Failure *>(&exception))
                return tb_fail(error, failure->status, "%s", failure->what());
            return tb_fail(error, status, "%s", explain(exception).c_str());
        }
    } catch (const std::bad_alloc &) {
        return tb_out_of_memory(error);
    } catch (...) {
        return tb_fail(error, status, "the runtime failed, and gave no reason.");
    }
}

// For a `Model` that keeps its outputs' indices in the vector `selected`.
template <class Model> tb_status select_outputs(void *model, const size_t *indices, size_t count, tb_error *error) {
    const auto body = [&] {
        static_cast<Model *>(model)->selected.assign(indices, indices + count);
        return TB_OK;
    };
    return guarded(error, TB_ERROR_MEMORY, body, [](const std::exception &cause) { return std::string(cause.what()); });
}

template <class Model, class Worker>
constexpr tb_backend table_of(decltype(tb_backend::version) version, decltype(tb_backend::open) open,
                              decltype(tb_backend::run) run, uint32_t obeys) {
    tb_backend table{};
    table.abi = TB_BACKEND_ABI;
    table.version = version;
    table.open = open;
    table.select_outputs = select_outputs<Model>;
    table.run = run;
    table.free_worker = [](void *, void *worker) { delete static_cast<Worker *>(worker); };
    table.close = [](void *model) { delete static_cast<Model *>(model); };
    table.obeys = obeys;
    return table;
}

} // namespace tb
