/* The reducers. `routine.h` describes their tree. */
#include <string.h>

#include "floats.h"
#include "routine.h"

enum { TREE_ELEMENTS = 2048 }; /* a power of two */

/* A reduction whose partials are elements. Each level of the tree is one pass that halves a buffer. */
#define TREE(name, T, pair, shortcut, eighths, ...)                                                        \
    static inline void halve_##name(size_t rows, size_t length, T *restrict out, const T *restrict in) {   \
        size_t half = length / 2;                                                                          \
        if (length % 2 == 0) {                                                                             \
            for (size_t i = 0; i < rows * half; i++) out[i] = pair(in[2 * i], in[2 * i + 1]);              \
            return;                                                                                        \
        }                                                                                                  \
        for (size_t row = 0; row < rows; row++, in += length, out += half + 1) {                           \
            for (size_t i = 0; i < half; i++) out[i] = pair(in[2 * i], in[2 * i + 1]);                     \
            out[half] = in[length - 1];                                                                    \
        }                                                                                                  \
    }                                                                                                      \
    static void fold_small_##name(size_t rows, size_t length, T *restrict out, const T *in) {              \
        T buffers[2][TREE_ELEMENTS * 3 / 5 + 1] __attribute__((aligned(64)));                              \
        for (int turn = 0; length > 3; in = buffers[turn], turn ^= 1) {                                    \
            if (length % 8 == 0 && length > 8 && eighths(rows * length / 8, buffers[turn], in)) {          \
                length /= 8;                                                                               \
            } else {                                                                                       \
                halve_##name(rows, length, buffers[turn], in);                                             \
                length = (length + 1) / 2;                                                                 \
            }                                                                                              \
        }                                                                                                  \
        if (length == 3)                                                                                   \
            for (size_t i = 0; i < rows; i++) out[i] = pair(pair(in[3 * i], in[3 * i + 1]), in[3 * i + 2]); \
        else                                                                                               \
            halve_##name(rows, 2, out, in);                                                                \
    }                                                                                                      \
    static void fold_##name(size_t rows, size_t length, void *partials, const void *elements) {            \
        T *out = partials;                                                                                 \
        const T *in = elements;                                                                            \
        if (length == 0) {                                                                                 \
            for (size_t row = 0; row < rows; row++) out[row] = (T){__VA_ARGS__};                           \
        } else if (length == 1) {                                                                          \
            memcpy(out, in, rows * sizeof(T));                                                             \
        } else if (shortcut(rows, length, out, in)) {                                                      \
            return;                                                                                        \
        } else if (length <= TREE_ELEMENTS) {                                                              \
            size_t batch = rows == 1 ? 1 : TREE_ELEMENTS / length;                                         \
            for (size_t row = 0; row < rows; row += batch)                                                 \
                fold_small_##name(rows - row < batch ? rows - row : batch, length, out + row, in + row * length); \
        } else {                                                                                           \
            size_t split = (size_t)1 << (tv_bit_length(length - 1) - 1);                                   \
            for (size_t row = 0; row < rows; row++, in += length) {                                        \
                T left, right;                                                                             \
                fold_##name(1, split, &left, in);                                                          \
                fold_##name(1, length - split, &right, in + split);                                        \
                out[row] = pair(left, right);                                                              \
            }                                                                                              \
        }                                                                                                  \
    }                                                                                                      \
    COMBINE(name, T, pair)                                                                                 \
    static size_t finish_##name(size_t n, void *out, const void *partials, int policy) {                   \
        memcpy(out, partials, n * sizeof(T));                                                              \
        return n;                                                                                          \
    }

#define COMBINE(name, Partial, pair)                                                                       \
    typedef Partial partial_##name;                                                                        \
    static void combine_##name(size_t n, void *left, const void *right) {                                  \
        Partial *restrict x = left;                                                                        \
        const Partial *restrict y = right;                                                                 \
        for (size_t i = 0; i < n; i++) x[i] = pair(x[i], y[i]);                                            \
    }

#define ROW(T, k) ((const T *)((const char *)in + (k) * stride))
#define FOUR_ROWS(T, pair, k) pair(pair(ROW(T, k)[i], ROW(T, k + 1)[i]), pair(ROW(T, k + 2)[i], ROW(T, k + 3)[i]))
#define FOLD_DOWN(name, T, pair)                                                                                 \
    static void fold_down_##name(size_t n, size_t depth, void *restrict out, const void *in, ptrdiff_t stride) { \
        if (depth == 4)                                                                                          \
            for (size_t i = 0; i < n; i++) ((T *)out)[i] = FOUR_ROWS(T, pair, 0);                                \
        else                                                                                                     \
            for (size_t i = 0; i < n; i++) ((T *)out)[i] = pair(FOUR_ROWS(T, pair, 0), FOUR_ROWS(T, pair, 4));   \
    }

#define NO_SHORTCUT(...) 0
#define FLOAT_TOTALS(T, eighths)                                      \
    TREE(sum_##T, tv_##T, tv_add_##T, NO_SHORTCUT, eighths, 0)        \
    TREE(prod_##T, tv_##T, tv_mul_##T, NO_SHORTCUT, NO_SHORTCUT, 1)

#if defined(__AVX2__) && !defined(__AVX512F__)
#include <immintrin.h>

/* Three levels at once. AVX2 is slow to shuffle across the halves of a vector, so only one level does. */
#define PAIRS_f32(x, y) (_mm256_shuffle_ps(x, y, 0x88) + _mm256_shuffle_ps(x, y, 0xdd))
#define FOURS_f32(in) PAIRS_f32(PAIRS_f32((in)[0], (in)[1]), PAIRS_f32((in)[2], (in)[3]))
#define EIGHTS_f32(in) HALVES(ps, FOURS_f32(in), FOURS_f32(in + 4))
#define PAIRS_f64(x, y) (_mm256_unpacklo_pd(x, y) + _mm256_unpackhi_pd(x, y))
#define FOURS_f64(in) HALVES(pd, PAIRS_f64((in)[0], (in)[2]), PAIRS_f64((in)[4], (in)[6]))
#define EIGHTS_f64(in) (FOURS_f64(in) + FOURS_f64(in + 1))
#define HALVES(suffix, x, y) (_mm256_permute2f128_##suffix(x, y, 0x21) + _mm256_blend_##suffix(x, y, UPPER_##suffix))
enum { UPPER_ps = 0xf0, UPPER_pd = 0xc };

#define SUM_EIGHTHS(T, Vector)                                                                        \
    static inline int sum_eighths_##T(size_t n, tv_##T *restrict out, const tv_##T *restrict in) {    \
        const size_t width = sizeof(Vector) / sizeof(tv_##T);                                         \
        size_t i = 0;                                                                                 \
        for (; i + width <= n; i += width) *(Vector *)(out + i) = EIGHTS_##T((const Vector *)(in + 8 * i)); \
        for (in += 8 * i; i < n; i++, in += 8)                                                        \
            out[i] = ((in[0] + in[1]) + (in[2] + in[3])) + ((in[4] + in[5]) + (in[6] + in[7]));       \
        return 1;                                                                                     \
    }
SUM_EIGHTHS(f32, __m256_u)
SUM_EIGHTHS(f64, __m256d_u)
#else
#define sum_eighths_f32 NO_SHORTCUT
#define sum_eighths_f64 NO_SHORTCUT
#endif

/* An extreme is the same in any order, so a long run is scanned straight through, as integer keys in the order of
 * the values. NaNs lie beyond both ends of that order. */
#define SCAN(name, T, Key, key_of, answer)                                                   \
    static inline int scan_##name(size_t rows, size_t length, tv_##T *out, const tv_##T *in) { \
        if (length < 128) return 0;                                                          \
        for (size_t row = 0; row < rows; row++, in += length) {                              \
            tv_##Key low = key_of(in[0]), high = low;                                        \
            for (size_t i = 0; i < length; i++) {                                            \
                low = tv_minimum_##Key(low, key_of(in[i]));                                  \
                high = tv_maximum_##Key(high, key_of(in[i]));                                \
            }                                                                                \
            out[row] = answer;                                                               \
        }                                                                                    \
        return 1;                                                                            \
    }

#if defined(__AVX2__) && !defined(__AVX512F__)
/* AVX2 has no extreme of 64-bit keys. That of floats serves unless it is a zero, or a NaN shows in the total. */
#define COMPARING_SCAN(name, of_vectors, of_two)                                                         \
    static inline int compare_##name(size_t rows, size_t length, double *out, const double *in) {        \
        if (length < 128) return 0;                                                                      \
        for (size_t row = 0; row < rows; row++, in += length) {                                          \
            __m256d best[4], total[4];                                                                   \
            for (int k = 0; k < 4; k++) best[k] = total[k] = _mm256_loadu_pd(in + length - 16 + 4 * k);  \
            for (size_t i = 0; i + 16 <= length; i += 16)                                                \
                for (int k = 0; k < 4; k++) {                                                            \
                    best[k] = of_vectors(best[k], _mm256_loadu_pd(in + i + 4 * k));                      \
                    total[k] += _mm256_loadu_pd(in + i + 4 * k);                                         \
                }                                                                                        \
            __m256d four = of_vectors(of_vectors(best[0], best[1]), of_vectors(best[2], best[3]));       \
            __m256d sums = (total[0] + total[1]) + (total[2] + total[3]);                                \
            out[row] = of_two(of_two(four[0], four[1]), of_two(four[2], four[3]));                       \
            if (out[row] == 0 || tv_isnan_f64((sums[0] + sums[1]) + (sums[2] + sums[3])))                \
                scan_##name(1, length, out + row, in);                                                   \
        }                                                                                                \
        return 1;                                                                                        \
    }
#else
#define COMPARING_SCAN(name, ...)
#define compare_min_f64 scan_min_f64
#define compare_max_f64 scan_max_f64
#endif

#define EXTREMES(T, shortcut, least, greatest)                                       \
    TREE(min_##T, tv_##T, tv_minimum_##T, shortcut##_min_##T, NO_SHORTCUT, greatest) \
    TREE(max_##T, tv_##T, tv_maximum_##T, shortcut##_max_##T, NO_SHORTCUT, least)

#define WHOLE_EXTREMES(T, least, greatest) \
    SCAN(min_##T, T, T, , low)             \
    SCAN(max_##T, T, T, , high)            \
    EXTREMES(T, scan, least, greatest)

#define INTEGER_EXTREMES(bits)                                                   \
    WHOLE_EXTREMES(u##bits, 0, TV_MAX(u##bits, u##bits))                         \
    WHOLE_EXTREMES(i##bits, TV_MIN(i##bits, u##bits), TV_MAX(i##bits, u##bits))

#define FLOAT_SCANS(T, I, U)                                                                            \
    static inline tv_##I flip_##T(tv_##I bits) { return bits < 0 ? bits ^ TV_MAX(I, U) : bits; }        \
    static inline tv_##I key_##T(tv_##T x) { return flip_##T(tv_bits_##T(x)); }                         \
    static inline tv_##T value_##T(tv_##I key) { return tv_from_bits_##T(flip_##T(key)); }              \
    SCAN(min_##T, T, I, key_##T, tv_minimum_##T(value_##T(low), value_##T(high)))                       \
    SCAN(max_##T, T, I, key_##T, tv_maximum_##T(value_##T(low), value_##T(high)))

FLOAT_TOTALS(f32, sum_eighths_f32)
FLOAT_TOTALS(f64, sum_eighths_f64)
FLOAT_TOTALS(c64, NO_SHORTCUT)
FLOAT_TOTALS(c128, NO_SHORTCUT)
FLOAT_SCANS(f32, i32, u32)
FLOAT_SCANS(f64, i64, u64)
COMPARING_SCAN(min_f64, _mm256_min_pd, tv_minimum_f64)
COMPARING_SCAN(max_f64, _mm256_max_pd, tv_maximum_f64)
EXTREMES(f32, scan, -__builtin_inff(), __builtin_inff())
EXTREMES(f64, compare, -__builtin_inff(), __builtin_inff())
FOLD_DOWN(sum_f32, tv_f32, tv_add_f32)
FOLD_DOWN(sum_f64, tv_f64, tv_add_f64)
FOLD_DOWN(min_f32, tv_f32, tv_minimum_f32)
FOLD_DOWN(min_f64, tv_f64, tv_minimum_f64)
FOLD_DOWN(max_f32, tv_f32, tv_maximum_f32)
FOLD_DOWN(max_f64, tv_f64, tv_maximum_f64)
WHOLE_EXTREMES(bool, 0, 1)
INTEGER_EXTREMES(8)
INTEGER_EXTREMES(16)
INTEGER_EXTREMES(32)
INTEGER_EXTREMES(64)
INTEGER_EXTREMES(128)
FOLD_DOWN(min_i32, tv_i32, tv_minimum_i32)
FOLD_DOWN(min_i64, tv_i64, tv_minimum_i64)
FOLD_DOWN(max_i32, tv_i32, tv_maximum_i32)
FOLD_DOWN(max_i64, tv_i64, tv_maximum_i64)

/* Integer totals are exact, so their order does not matter, and only the end result can overflow. */

#define FINISH(name, T, U, wrapped, fits, is_below)                                          \
    static size_t finish_##name(size_t n, void *out, const void *partials, int policy) {     \
        for (size_t i = 0; i < n; i++) {                                                     \
            partial_##name total = ((const partial_##name *)partials)[i];                    \
            tv_##T result = (tv_##T)(wrapped);                                               \
            if (policy != TV_POLICY_WRAP && !(fits)) {                                       \
                if (policy == TV_POLICY_RAISE) return i;                                     \
                result = (is_below) ? TV_MIN(T, U) : TV_MAX(T, U);                           \
            }                                                                                \
            ((tv_##T *)out)[i] = result;                                                     \
        }                                                                                    \
        return n;                                                                            \
    }

/* Two words rather than an __int128, so that adding many of them vectorises. */
typedef struct {
    tv_u64 low, high;
} Sum128;

static inline Sum128 add_128(Sum128 x, Sum128 y) {
    tv_u64 low = x.low + y.low;
    return (Sum128){low, x.high + y.high + (low < x.low)};
}

/* Up to 2**30 words are summed with no carries, and so in vectors: once modulo 2**64, and once by their upper halves.
 * Those are made unsigned by TV_MIN, since AVX2 has no signed shift of a word. */
#define UPPER_HALF(T, x) (((x) ^ (tv_u64)TV_MIN(T, u64)) >> 32)
#define WIDEN(x) ((Sum128){x, -(tv_u64)((x) < 0)})

static inline Sum128 join_halves(tv_u64 wrapped, tv_u64 uppers, size_t count, int is_signed) {
    uppers -= is_signed ? (tv_u64)count << 31 : 0;
    return (Sum128){wrapped, ((tv_i64)uppers >> 32) + (wrapped < uppers << 32)};
}

enum { ABSORBED_COLUMNS = 1024 };

#define SUM_64(T)                                                                            \
    static void fold_sum_##T(size_t rows, size_t length, void *partials, const void *elements) { \
        const tv_##T *restrict in = elements;                                                \
        Sum128 *restrict out = partials;                                                     \
        for (size_t row = 0; row < rows; row++, in += length) {                              \
            Sum128 total = {0, 0};                                                           \
            for (size_t start = 0; start < length; start += 1u << 30) {                      \
                size_t count = length - start < 1u << 30 ? length - start : 1u << 30;        \
                tv_u64 wrapped = 0, uppers = 0;                                              \
                _Pragma("GCC unroll 4") for (size_t i = start; i < start + count; i++) {     \
                    wrapped += in[i];                                                        \
                    uppers += UPPER_HALF(T, in[i]);                                          \
                }                                                                            \
                total = add_128(total, join_halves(wrapped, uppers, count, TV_IS_SIGNED(T))); \
            }                                                                                \
            out[row] = total;                                                                \
        }                                                                                    \
    }                                                                                        \
    static void absorb_sum_##T(size_t n, size_t depth, void *partials, const void *elements, ptrdiff_t stride) { \
        for (size_t first = 0; first < n; first += ABSORBED_COLUMNS) {                       \
            const size_t width = tv_minimum_u64(n - first, ABSORBED_COLUMNS), fours = depth & ~3; \
            const tv_##T *restrict in = (const tv_##T *)elements + first;                    \
            Sum128 *restrict out = (Sum128 *)partials + first;                               \
            tv_u64 wrapped[ABSORBED_COLUMNS], uppers[ABSORBED_COLUMNS];                      \
            for (size_t i = 0; fours && i < width; i++) wrapped[i] = uppers[i] = 0;          \
            for (size_t k = 0; k < fours; k += 4)                                            \
                for (size_t i = 0; i < width; i++)                                           \
                    for (size_t j = 0; j < 4; j++) {                                         \
                        wrapped[i] += ROW(tv_##T, k + j)[i];                                 \
                        uppers[i] += UPPER_HALF(T, ROW(tv_##T, k + j)[i]);                   \
                    }                                                                        \
            for (size_t i = 0; fours && i < width; i++)                                      \
                out[i] = add_128(out[i], join_halves(wrapped[i], uppers[i], fours, TV_IS_SIGNED(T))); \
            for (size_t k = fours; k < depth; k++)                                           \
                for (size_t i = 0; i < width; i++) out[i] = add_128(out[i], WIDEN(ROW(tv_##T, k)[i])); \
        }                                                                                    \
    }                                                                                        \
    COMBINE(sum_##T, Sum128, add_128)                                                        \
    FINISH(sum_##T, T, u64, total.low, total.high == -(tv_u64)(result < 0), (tv_i64)total.high < 0)

#define SEQUENTIAL(name, T, Partial, lift, pair, ...)                                        \
    static void fold_##name(size_t rows, size_t length, void *partials, const void *elements) { \
        const tv_##T *in = elements;                                                         \
        for (size_t row = 0; row < rows; row++, in += length) {                              \
            Partial total = {__VA_ARGS__};                                                   \
            for (size_t i = 0; i < length; i++) total = pair(total, (Partial){TV_UNPACK lift}); \
            ((Partial *)partials)[row] = total;                                              \
        }                                                                                    \
    }                                                                                        \
    COMBINE(name, Partial, pair)

typedef struct {
    tv_u128 low;
    tv_i64 high;
} Sum192;

static inline Sum192 add_192(Sum192 x, Sum192 y) {
    tv_u128 low = x.low + y.low;
    return (Sum192){low, x.high + y.high + (low < x.low)};
}

#define SUM_128(T)                                                                           \
    SEQUENTIAL(sum_##T, T, Sum192, ((tv_u128)in[i], -(in[i] < 0)), add_192, 0, 0)            \
    FINISH(sum_##T, T, u128, total.low, total.high == -(result < 0), total.high < 0)

typedef struct {
    tv_u128 magnitude; /* modulo 2**128 */
    tv_bool is_negative, is_huge, is_zero;
} Product;

static inline Product multiply(Product x, Product y) {
    Product made = {0, x.is_negative ^ y.is_negative, x.is_huge | y.is_huge, x.is_zero | y.is_zero};
    made.is_huge |= __builtin_mul_overflow(x.magnitude, y.magnitude, &made.magnitude);
    return made;
}

#define PRODUCT(T, U)                                                                                        \
    SEQUENTIAL(prod_##T, T, Product, (tv_magnitude_##T(in[i]), in[i] < 0, 0, in[i] == 0), multiply, 1, 0, 0, 0) \
    FINISH(prod_##T, T, U, total.is_negative ? -total.magnitude : total.magnitude,                           \
           total.is_zero || (!total.is_huge && total.magnitude <= (tv_u128)TV_MAX(T, U) + total.is_negative), \
           total.is_negative)

SUM_64(i64)
SUM_64(u64)
SUM_128(i128)
SUM_128(u128)
PRODUCT(i64, u64)
PRODUCT(u64, u64)
PRODUCT(i128, u128)
PRODUCT(u128, u128)

/* The exact total of 64-bit integers is their partial, read as an i128. */
static size_t finish_exactly(size_t n, void *out, const void *partials, int policy) {
    memcpy(out, partials, n * sizeof(Sum128));
    return n;
}

/* How many bools are true, with the partials of an i64 sum. */
static void fold_count(size_t rows, size_t length, void *partials, const void *elements) {
    const tv_bool *in = elements;
    for (size_t row = 0; row < rows; row++, in += length) {
        tv_u64 total = 0;
        for (size_t start = 0; start < length; start += 1u << 15) {
            tv_u16 part = 0;
            for (size_t i = start; i < tv_minimum_u64(length, start + (1u << 15)); i++) part += in[i];
            total += part;
        }
        ((Sum128 *)partials)[row] = (Sum128){total, 0};
    }
}

static void absorb_count(size_t n, size_t depth, void *partials, const void *elements, ptrdiff_t stride) {
    for (const tv_bool *in = elements; depth; depth--, in += stride)
        for (size_t i = 0; i < n; i++) ((Sum128 *)partials)[i].low += in[i];
}

#define WORD_SUM(name, T, finish) {name, sizeof(Sum128), 0, fold_sum_##T, combine_sum_##T, finish, absorb_sum_##T}
#define WORD_TOTALS(T) \
    WORD_SUM("sum_" #T, T, finish_sum_##T), WORD_SUM("exact_sum_" #T, T, finish_exactly), NAMED(prod_##T, T)
#define NAMED(name, T, ...) \
    {#name, sizeof(partial_##name), sizeof(partial_##name) == sizeof(tv_##T), fold_##name, combine_##name, \
     finish_##name, __VA_ARGS__}
#define DOWN(name, T) NAMED(name, T, .fold_down = fold_down_##name)
#define COMMON_BOUNDS(T) DOWN(min_##T, T), DOWN(max_##T, T)
#define REALS(T) DOWN(sum_##T, T), COMMON_BOUNDS(T), NAMED(prod_##T, T)
#define TOTALS(T) NAMED(sum_##T, T), NAMED(prod_##T, T)
#define BOUNDS(T) NAMED(min_##T, T), NAMED(max_##T, T)

const tv_reducer TV_AT_LEVEL(reducers)[] = {
    WORD_TOTALS(i64), WORD_TOTALS(u64), TOTALS(i128), TOTALS(u128),
    REALS(f32), REALS(f64), TOTALS(c64), TOTALS(c128),
    BOUNDS(u8), BOUNDS(u16), BOUNDS(u32), BOUNDS(u64), BOUNDS(u128),
    BOUNDS(i8), BOUNDS(i16), COMMON_BOUNDS(i32), COMMON_BOUNDS(i64), BOUNDS(i128), BOUNDS(bool),
    {"exact_sum_bool", sizeof(Sum128), 0, fold_count, combine_sum_i64, finish_sum_i64, absorb_count},
    {NULL},
};
