/* Prints one core's peak of fused multiply-adds, as JSON: {"avx512": {"float32": GFLOP/s, "float64": GFLOP/s}, ...},
 * for each vector instruction set that the processor has. Build it with `cc -O2 fma_peak.c`. */
#define _POSIX_C_SOURCE 200809L
#include <stdio.h>
#include <time.h>

#define ROUNDS 2000000
#define TRIALS 10

/* Enough independent sums to cover the latency of every unit. Assembly, so that no compiler can simplify the loop. */
#define TWELVE(f) f(0) f(1) f(2) f(3) f(4) f(5) f(6) f(7) f(8) f(9) f(10) f(11)

#if defined(__x86_64__)
#define CHAINS 12
#define CLEAR(n) "vxorps %%xmm" #n ", %%xmm" #n ", %%xmm" #n "\n"
#define FMA512(n) "vfmadd231ps %%zmm12, %%zmm13, %%zmm" #n "\n"
#define FMA256(n) "vfmadd231ps %%ymm12, %%ymm13, %%ymm" #n "\n"
#define NAMED(n) "xmm" #n,
#define SPIN(fma) TWELVE(CLEAR) CLEAR(12) CLEAR(13) "1:\n" TWELVE(fma) "dec %0\njnz 1b\nvzeroupper"

static void spin_avx512(long rounds) {
    __asm__ volatile(SPIN(FMA512) : "+r"(rounds) : : TWELVE(NAMED) "xmm12", "xmm13", "cc");
}

static void spin_avx2(long rounds) {
    __asm__ volatile(SPIN(FMA256) : "+r"(rounds) : : TWELVE(NAMED) "xmm12", "xmm13", "cc");
}
#elif defined(__aarch64__)
#define CHAINS 24
#define ALL(f) TWELVE(f) f(12) f(13) f(14) f(15) f(16) f(17) f(18) f(19) f(20) f(21) f(22) f(23)
#define CLEAR(n) "movi v" #n ".4s, 0\n"
#define FMA(n) "fmla v" #n ".4s, v24.4s, v24.4s\n"
#define NAMED(n) "v" #n,

static void spin_neon(long rounds) {
    __asm__ volatile(ALL(CLEAR) CLEAR(24) "1:\n" ALL(FMA) "subs %0, %0, 1\nb.ne 1b"
                     : "+r"(rounds)
                     :
                     : ALL(NAMED) "v24", "cc");
}
#endif

#ifdef CHAINS
static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* A unit takes float64 vectors at the same rate, and they have half the lanes. */
static void report(const char *name, void (*spin)(long), int float32_lanes) {
    static const char *separator = "";
    double best = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        const double start = seconds();
        spin(ROUNDS);
        const double gigaflops = 2e-9 * ROUNDS * CHAINS * float32_lanes / (seconds() - start);
        if (gigaflops > best) best = gigaflops;
    }
    printf("%s\"%s\": {\"float32\": %.1f, \"float64\": %.1f}", separator, name, best, best / 2);
    separator = ", ";
}
#endif

int main(void) {
    printf("{");
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx512f")) report("avx512", spin_avx512, 16);
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) report("avx2", spin_avx2, 8);
#elif defined(__aarch64__)
    report("neon", spin_neon, 4);
#endif
    printf("}\n");
    return 0;
}
