// LibTorch takes its thread count from OpenMP, whose settings and threads may be the host's as well.
#pragma once

#include <array>

namespace tb {

// While it lives, LibTorch uses `threads` threads for the calling thread's work, and none of them traps. Afterwards
// the host's counts and traps are as they were. `caller_traps` are those that the core has masked.
class ThreadScope {
  public:
    ThreadScope(int threads, int caller_traps);
    ~ThreadScope();
    ThreadScope(const ThreadScope &) = delete;
    ThreadScope &operator=(const ThreadScope &) = delete;

  private:
    int threads, caller_traps, host_mkl_threads = 0;
    std::array<int, 2> host_threads{};
};

} // namespace tb
