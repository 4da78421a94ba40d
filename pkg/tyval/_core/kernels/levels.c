/* Which kernel libraries this processor can run. Built with baseline flags only. */
#include "routine.h"

extern const tv_level tv_level_baseline;

#if defined(__x86_64__)
#include <cpuid.h>

extern const tv_level tv_level_avx2, tv_level_avx512;

static int has_avx2(void) {
    unsigned a, b, c, d;
    int has_f16c = __get_cpuid(1, &a, &b, &c, &d) && (c & bit_F16C);
    int has_lzcnt = __get_cpuid(0x80000001, &a, &b, &c, &d) && (c & bit_LZCNT);
    return has_f16c && has_lzcnt && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
           __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("popcnt");
}

static int has_avx512(void) {
    return has_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
           __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl") &&
           __builtin_cpu_supports("avx512cd");
}
#endif

const tv_level *tv_supported_level(int rank) {
    if (rank == 0) return &tv_level_baseline;
#if defined(__x86_64__)
    if (rank == 1 && has_avx2()) return &tv_level_avx2;
    if (rank == 2 && has_avx512()) return &tv_level_avx512;
#endif
    return NULL;
}
