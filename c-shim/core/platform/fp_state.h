/* Gives a runtime the default floating-point modes, and the caller its own modes and flags back. */
#ifndef TB_FP_STATE_H
#define TB_FP_STATE_H

#include <stdbool.h>
#include <stdint.h>

#if defined(__x86_64__)

/* fenv.h costs more than a small network does, above all MinGW's, so registers are written only if they differ. */
typedef struct tb_fp_state {
    uint32_t sse;
    uint16_t x87_control, x87_status;
} tb_fp_state;

enum { TB_SSE_DEFAULT = 0x1f80, TB_X87_DEFAULT = 0x37f, TB_FP_FLAGS = 0x3f, TB_X87_FLAGS_AND_SUMMARY = 0x80ff };
enum { TB_FP_OVERFLOW = 8 };

static inline void tb_fp_read(tb_fp_state *state) {
    __asm__ volatile("stmxcsr %0\n\tfnstcw %1\n\tfnstsw %2"
                     : "=m"(state->sse), "=m"(state->x87_control), "=a"(state->x87_status)
                     :
                     : "memory");
}

/* The exceptions that trap now, as fegetexcept gives them. */
static inline int tb_fp_traps(void) {
    tb_fp_state now;
    tb_fp_read(&now);
    return (int)(~now.sse >> 7 & TB_FP_FLAGS);
}

/* Whether the flag of overflow is up. */
static inline bool tb_fp_overflowed(void) {
    tb_fp_state now;
    tb_fp_read(&now);
    return (now.sse | now.x87_status) & TB_FP_OVERFLOW;
}

static inline void tb_fp_enter(tb_fp_state *saved) {
    tb_fp_read(saved);
    if ((saved->sse & ~(uint32_t)TB_FP_FLAGS) != TB_SSE_DEFAULT) {
        const uint32_t sse = TB_SSE_DEFAULT | (saved->sse & TB_FP_FLAGS);
        __asm__ volatile("ldmxcsr %0" : : "m"(sse) : "memory");
    }
    if (saved->x87_control != TB_X87_DEFAULT) {
        const uint16_t control = TB_X87_DEFAULT;
        /* A pending exception would fire at fldcw. */
        if (saved->x87_status & TB_FP_FLAGS & ~saved->x87_control) __asm__ volatile("fnclex");
        __asm__ volatile("fldcw %0" : : "m"(control) : "memory");
    }
}

static inline void tb_fp_leave(const tb_fp_state *saved) {
    tb_fp_state now;
    tb_fp_read(&now);
    if (now.sse != saved->sse) __asm__ volatile("ldmxcsr %0" : : "m"(saved->sse) : "memory");
    if ((now.x87_status ^ saved->x87_status) & TB_FP_FLAGS) {
        uint16_t environment[14];
        __asm__ volatile("fnstenv %0" : "=m"(environment));
        environment[0] = saved->x87_control;
        environment[2] =
            (uint16_t)((environment[2] & ~TB_X87_FLAGS_AND_SUMMARY) | (saved->x87_status & TB_X87_FLAGS_AND_SUMMARY));
        __asm__ volatile("fldenv %0" : : "m"(environment) : "memory");
    } else if (now.x87_control != saved->x87_control) {
        __asm__ volatile("fldcw %0" : : "m"(saved->x87_control) : "memory");
    }
}

#else

#include <fenv.h>

typedef fenv_t tb_fp_state;

/* Only a runtime's plug-in asks. */
static inline int tb_fp_traps(void) {
#if defined(__linux__) && defined(_GNU_SOURCE)
    return fegetexcept();
#else
    return 0;
#endif
}

static inline bool tb_fp_overflowed(void) {
    return fetestexcept(FE_OVERFLOW);
}

static inline void tb_fp_enter(tb_fp_state *saved) {
    fegetenv(saved);
    fesetenv(FE_DFL_ENV);
}

static inline void tb_fp_leave(const tb_fp_state *saved) {
    fesetenv(saved);
}

#endif
#endif
