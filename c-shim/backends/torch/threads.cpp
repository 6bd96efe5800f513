#include "threads.hpp"

#include <ATen/Parallel.h>

#include <cfenv>
#include <dlfcn.h>
#include <optional>
#include <vector>

namespace tb {
namespace {

template <class Function> Function *symbol(void *library, const char *name) {
    return reinterpret_cast<Function *>(dlsym(library, name));
}

struct OpenMp {
    int (*get_threads)();
    void (*set_threads)(int);
    int (*thread_number)();
    void (*parallel)(void (*body)(void *), void *data, unsigned threads, unsigned flags);
};

// LLVM's OpenMP, where only LibTorch uses it, reads the variables that are meant for the host's. With OMP_PROC_BIND it
// would move every thread that calls it to the first one's core.
void make_passive(void *library) {
    const auto silence = symbol<void()>(library, "kmp_set_warnings_off");
    const auto configure = symbol<void(const char *)>(library, "kmp_set_defaults");
    if (silence) silence();
    if (configure) configure("KMP_AFFINITY=disabled|OMP_PROC_BIND=false");
}

// There can be two OpenMP runtimes, the host's and LibTorch's own, and LibTorch and MKL may each bind to either.
struct Libraries {
    std::vector<OpenMp> openmp;
    int (*set_mkl_threads)(int) = nullptr;

    Libraries() {
        Dl_info torch{};
        dladdr(reinterpret_cast<void *>(&at::init_num_threads), &torch);
        void *const host = dlopen(nullptr, RTLD_LAZY), *const own = dlopen(torch.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
        // A host's LLVM or Intel OpenMP serves LibTorch too, and starting a second one of that family aborts.
        const bool host_serves_all = dlsym(host, "kmp_set_defaults");
        if (!host_serves_all) make_passive(own);
        for (void *library : {host, own}) {
            if (!set_mkl_threads) set_mkl_threads = symbol<int(int)>(library, "MKL_Set_Num_Threads_Local");
            if (host_serves_all && library == own) continue;
            const OpenMp found{symbol<int()>(library, "omp_get_max_threads"),
                               symbol<void(int)>(library, "omp_set_num_threads"),
                               symbol<int()>(library, "omp_get_thread_num"),
                               symbol<void(void (*)(void *), void *, unsigned, unsigned)>(library, "GOMP_parallel")};
            const bool known = !openmp.empty() && openmp[0].set_threads == found.set_threads;
            if (found.get_threads && found.set_threads && found.thread_number && found.parallel && !known)
                openmp.push_back(found);
        }
    }
};

const Libraries &libraries() {
    static const Libraries *const found = new Libraries;
    return *found;
}

thread_local std::optional<std::fenv_t> host_environment;

struct Team {
    const OpenMp &openmp;
    int caller_traps;
};

void mask_traps(void *data) {
    if (static_cast<Team *>(data)->openmp.thread_number() != 0) std::feholdexcept(&host_environment.emplace());
}

void restore_traps(void *data) {
    const Team &team = *static_cast<Team *>(data);
    if (team.openmp.thread_number() == 0) return;
    if (host_environment) {
        std::fesetenv(&*host_environment);
    } else { // It was started during the call, and would have had the caller's traps otherwise.
        std::feclearexcept(FE_ALL_EXCEPT);
        feenableexcept(team.caller_traps);
    }
    host_environment.reset();
}

} // namespace

ThreadScope::ThreadScope(int threads, int caller_traps) : threads(threads), caller_traps(caller_traps) {
    const Libraries &found = libraries();
    for (size_t i = 0; i < found.openmp.size(); i++) host_threads[i] = found.openmp[i].get_threads();
    if (found.set_mkl_threads) host_mkl_threads = found.set_mkl_threads(threads);
    at::get_num_threads(); // On a thread's first use LibTorch sets a count of its own; let that happen now.
    for (const OpenMp &openmp : found.openmp)
        if (openmp.get_threads() != threads) openmp.set_threads(threads);
    if (threads == 1) return;

    // A thread that starts here stays in the host's pool, so it must inherit the host's traps.
    std::feclearexcept(FE_ALL_EXCEPT);
    feenableexcept(caller_traps);
    for (const OpenMp &openmp : found.openmp) {
        Team team{openmp, caller_traps};
        openmp.parallel(mask_traps, &team, 0, 0);
    }
    fedisableexcept(FE_ALL_EXCEPT);
}

ThreadScope::~ThreadScope() {
    const Libraries &found = libraries();
    for (size_t i = 0; i < found.openmp.size(); i++) {
        Team team{found.openmp[i], caller_traps};
        if (threads > 1) team.openmp.parallel(restore_traps, &team, 0, 0);
        if (host_threads[i] != threads) team.openmp.set_threads(host_threads[i]);
    }
    if (found.set_mkl_threads) found.set_mkl_threads(host_mkl_threads);
}

} // namespace tb
