// LibTorch has one generator of random numbers for the whole process. A seeded model swaps its own state into it.
#pragma once

#include <ATen/CPUGeneratorImpl.h>

#include <shared_mutex>

namespace tb {

// While it lives, numbers come from `own`, if that is defined, and no other model draws from it.
class RandomScope {
  public:
    explicit RandomScope(at::Generator &own) : own(own) {
        own.defined() ? alone.lock() : together.lock();
        if (alone) swap();
    }

    ~RandomScope() {
        if (alone) swap();
    }

  private:
    static inline std::shared_mutex turns;
    at::Generator &own;
    std::unique_lock<std::shared_mutex> alone{turns, std::defer_lock};
    std::shared_lock<std::shared_mutex> together{turns, std::defer_lock};

    void swap() {
        at::Generator common = at::detail::getDefaultCPUGenerator();
        const std::lock_guard<std::mutex> lock(common.mutex());
        const at::Tensor state = common.get_state();
        common.set_state(own.get_state());
        own.set_state(state);
    }
};

} // namespace tb
