// LibTorch has one generator of random numbers for the whole process. A seeded model swaps its own state into it.
#pragma once

#include <ATen/CPUGeneratorImpl.h>

#include <shared_mutex>

namespace tb {

// While it lives, numbers come from `own`, if that is defined, and no other model draws from it.
class RandomScope {
  public:
    explicit RandomScope(at::Generator &own) : own(own) {
        if (!own.defined()) {
            turns().lock_shared();
            return;
        }
        turns().lock();
        swap();
    }

    ~RandomScope() {
        if (!own.defined()) {
            turns().unlock_shared();
            return;
        }
        swap();
        turns().unlock();
    }

    RandomScope(const RandomScope &) = delete;
    RandomScope &operator=(const RandomScope &) = delete;

  private:
    at::Generator &own;

    static std::shared_mutex &turns() {
        static std::shared_mutex mutex;
        return mutex;
    }

    void swap() {
        at::Generator common = at::detail::getDefaultCPUGenerator();
        const std::lock_guard<std::mutex> lock(common.mutex());
        const at::Tensor state = common.get_state();
        common.set_state(own.get_state());
        own.set_state(state);
    }
};

} // namespace tb
