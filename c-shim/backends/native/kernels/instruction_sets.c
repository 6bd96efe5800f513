#include "kernels.h"

#include <stdlib.h>
#include <string.h>

/* The best first. */
static const tbn_instruction_set SETS[] = {
#if defined(__x86_64__)
    {"avx512", &tbn_avx512_float32, &tbn_avx512_float64, NULL},
    {"avx2", &tbn_avx2_float32, &tbn_avx2_float64, NULL},
#elif defined(__aarch64__)
    {"neon", &tbn_neon_float32, &tbn_neon_float64, NULL},
#endif
    {"portable", &tbn_portable_float32, &tbn_portable_float64, &tbn_portable_bfloat16},
};

static bool is_supported(const tbn_instruction_set *set) {
#ifdef __x86_64__
    __builtin_cpu_init();
    const bool has_avx2 =
        __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi");
    if (set->float32 == &tbn_avx2_float32) return has_avx2;
    if (set->float32 == &tbn_avx512_float32) {
        return has_avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
               __builtin_cpu_supports("avx512vl");
    }
#endif
    (void)set;
    return true;
}

/* Only where no set is named: processors of one set must give the same bits, and not all have the instruction. */
static const tbn_instruction_set *with_extensions(const tbn_instruction_set *set) {
#ifdef TBN_HAS_AVX512_BFLOAT16
    static const tbn_instruction_set extended = {"avx512", &tbn_avx512_float32, &tbn_avx512_float64,
                                                 &tbn_avx512_bfloat16};
    if (set->float32 == extended.float32 && __builtin_cpu_supports("avx512bf16")) return &extended;
#endif
    return set;
}

tb_status tbn_choose_instruction_set(const tbn_instruction_set **set, tb_error *error) {
    const char *wanted = getenv("TENSORBRIDGE_ISA");
    char supported[64] = "";
    for (*set = SETS; *set < SETS + sizeof SETS / sizeof *SETS; ++*set) {
        if (!is_supported(*set)) continue;
        if (!wanted || !*wanted) *set = with_extensions(*set);
        if (!wanted || !*wanted || strcmp(wanted, (*set)->name) == 0) return TB_OK;
        strcat(strcat(supported, *supported ? ", " : ""), (*set)->name);
    }
    return tb_fail(error, TB_ERROR_ARGUMENT,
                   "TENSORBRIDGE_ISA is '%.64s', but this processor runs only %s. Unset it, or name one of those.",
                   wanted, supported);
}
