// The border between a C++ back end and the core, which no exception crosses.
#pragma once

#include "tensorbridge_backend.h"

#include <new>
#include <stdexcept>
#include <string>

namespace tb {

// A failure whose message is ready for the user.
struct Failure : std::runtime_error {
    Failure(tb_status status, const std::string &message) : std::runtime_error(message), status(status) {}
    tb_status status;
};

// Runs `body`. What the runtime itself throws becomes `status`, in the words of `explain`.
template <class Body, class Explain>
tb_status guarded(tb_error *error, tb_status status, Body body, Explain explain) noexcept {
    try {
        try {
            return body();
        } catch (const Failure &failure) {
            return tb_fail(error, failure.status, "%s", failure.what());
        } catch (const std::bad_alloc &) {
            throw;
        } catch (const std::exception &exception) {
            return tb_fail(error, status, "%s", explain(exception).c_str());
        }
    } catch (const std::bad_alloc &) {
        return tb_fail(error, TB_ERROR_MEMORY, "the runtime ran out of memory. Use a smaller batch.");
    } catch (...) {
        return tb_fail(error, status, "the runtime failed, and gave no reason.");
    }
}

// Entries of the table, for a `Model` that keeps its outputs' indices in the vector `selected`.
template <class Model> tb_status select_outputs(void *model, const size_t *indices, size_t count, tb_error *error) {
    const auto body = [&] {
        static_cast<Model *>(model)->selected.assign(indices, indices + count);
        return TB_OK;
    };
    return guarded(error, TB_ERROR_MEMORY, body, [](const std::exception &cause) { return std::string(cause.what()); });
}

template <class Worker> void free_worker(void *, void *worker) {
    delete static_cast<Worker *>(worker);
}

template <class Model> void close_model(void *model) {
    delete static_cast<Model *>(model);
}

} // namespace tb
