/* A host may have changed the rounding mode or set flush-to-zero. Runs put IEEE's defaults in force meanwhile. */
#ifndef TYVAL_ENVIRONMENT_H
#define TYVAL_ENVIRONMENT_H

#include <stdint.h>

#if defined(__x86_64__)
#define TV_DEFAULT_CONTROL 0x1f80u
#define TV_CONTROL_BITS 0xffc0u
static inline uint64_t tv_read_control(void) { return __builtin_ia32_stmxcsr(); }
static inline void tv_write_control(uint64_t control) { __builtin_ia32_ldmxcsr((unsigned)control); }
#elif defined(__aarch64__)
#define TV_DEFAULT_CONTROL 0u
#define TV_CONTROL_BITS UINT64_MAX
static inline uint64_t tv_read_control(void) {
    uint64_t control;
    __asm__ volatile("mrs %0, fpcr" : "=r"(control));
    return control;
}
static inline void tv_write_control(uint64_t control) { __asm__ volatile("msr fpcr, %0" : : "r"(control)); }
#else
#error "tyval runs on x86-64 and aarch64."
#endif

/* Returns what to hand to tv_leave_ieee. */
static inline uint64_t tv_enter_ieee(void) {
    uint64_t saved = tv_read_control();
    if ((saved & TV_CONTROL_BITS) != TV_DEFAULT_CONTROL) tv_write_control(TV_DEFAULT_CONTROL);
    return saved;
}

static inline void tv_leave_ieee(uint64_t saved) {
    if ((saved & TV_CONTROL_BITS) != TV_DEFAULT_CONTROL) tv_write_control(saved);
}

#endif
