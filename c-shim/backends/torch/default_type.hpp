// LibTorch has one default type for the whole process, so calls that need different ones take turns.
#pragma once

#include <c10/core/DefaultDtype.h>
#include <c10/util/typeid.h>

#include <condition_variable>
#include <mutex>

namespace tb {

class DefaultType {
  public:
    explicit DefaultType(bool wants_float64) {
        std::unique_lock lock(mutex);
        is_free.wait(lock, [&] { return calls == 0 || is_float64 == wants_float64; });
        if (calls++ > 0 || !(is_float64 = wants_float64)) return;
        hosts = c10::get_default_dtype();
        c10::set_default_dtype(caffe2::TypeMeta::Make<double>());
    }

    ~DefaultType() {
        const std::lock_guard lock(mutex);
        if (--calls > 0) return;
        if (is_float64) c10::set_default_dtype(hosts);
        is_free.notify_all();
    }

  private:
    static inline std::mutex mutex;
    static inline std::condition_variable is_free;
    static inline int calls = 0;
    static inline bool is_float64 = false;
    static inline caffe2::TypeMeta hosts; // the program's own, if it uses LibTorch too
};

} // namespace tb
