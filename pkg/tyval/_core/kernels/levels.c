/* Which kernel libraries this processor can run. Built with baseline flags only. */
#include "routine.h"

extern const tv_level tv_level_baseline;

#if defined(__x86_64__)
#include <cpuid.h>

extern const tv_level tv_level_avx2, tv_level_avx512;

/* The registers whose contents the system keeps across a switch of threads, as bits of XCR0. */
enum { AVX_STATE = 0x06, AVX512_STATE = 0xe6 };

static int has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

static int system_keeps(unsigned state) {
    unsigned low, high;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return has_all(low, state);
}

static int has_extensions(unsigned wanted) {
    unsigned a, b, c, d;
    return __get_cpuid_count(7, 0, &a, &b, &c, &d) && has_all(b, wanted);
}

/* `__builtin_cpu_supports` rests on the compiler's own library, and with some it answers no to everything. */
static int has_avx2(void) {
    unsigned a, b, c, d;
    return __get_cpuid(1, &a, &b, &c, &d) && has_all(c, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C | bit_POPCNT) &&
           __get_cpuid(0x80000001, &a, &b, &c, &d) && has_all(c, bit_LZCNT) && has_extensions(bit_AVX2 | bit_BMI2) &&
           system_keeps(AVX_STATE);
}

/* For the kernels of that level, which cannot afford to ask. */
int tv_has_vnni;

static int has_avx512(void) {
    unsigned a, b, c, d;
    tv_has_vnni = __get_cpuid_count(7, 0, &a, &b, &c, &d) && has_all(c, bit_AVX512VNNI);
    return has_avx2() && has_extensions(bit_AVX512F | bit_AVX512DQ | bit_AVX512BW | bit_AVX512VL | bit_AVX512CD) &&
           system_keeps(AVX512_STATE);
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
