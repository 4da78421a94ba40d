/* pow for a block whose exponents are all one small whole number, with the bits that the general function gives.
 *
 * Products of pairs give the power all but exactly. Before its last rounding the general function is within a known
 * distance of that, so unless a tie between two floats lies as near, both round alike. The one row in 25 that is
 * in doubt takes the general function.
 */
#ifndef TYVAL_MATHS_WHOLE_POWERS_H
#define TYVAL_MATHS_WHOLE_POWERS_H

#include "power.h"

enum { LARGEST_WHOLE_POWER = 16, WORD_ROWS = 64, USUAL_DOUBTS = 6, MOST_DOUBTS = 256 };

/* A bound on the relative error of exp_of_product before it collapses its pair, for these exponents.
 *
 * In units of half an epsilon: the term r^3 P(r) of reduced_expm1 meets six roundings, which come to 0.055 of the
 * result where |r| is greatest and fall as |r|^3. There the result's mantissa is next to the root of 2. The fit of P
 * adds up to 0.011 in f32 and 0.004 in f64, and the logarithm 0.002.
 */
TV_INLINE vreal error_of_general_power(vreal power) {
    const real unit = BY_WIDTH(FLT_EPSILON, DBL_EPSILON) / 2;
    vword offset = ((vword)power - (vword)splat(SQRT_HALF)) & FRACTION_MASK;
    vreal from_middle = (vreal)(offset | (vword)splat(1)) - 1.5f;
    return mul_add(from_middle * from_middle, 0.22f * unit, BY_WIDTH(0.013f, 0.007f) * unit);
}

/* So many vectors share each branch on the exponent's bits. */
enum { TOGETHER = 4 };
#define EACH_TOGETHER UNROLLED for (int v = 0; v < TOGETHER; v++)

TV_INLINE void powers_as_pairs(pair *power, const real *bases, int exponent) {
    const int count = exponent < 0 ? -exponent : exponent;
    pair base[TOGETHER];
    EACH_TOGETHER {
        vreal x = load(bases + v * LANES);
        power[v] = base[v] = exponent > 0 ? as_pair(x) : (pair){1 / x, 1 / x * mul_add(-1 / x, x, 1)};
    }
    for (int bit = (1 << (31 - __builtin_clz(count))) / 2, is_exact = exponent > 0; bit; bit /= 2, is_exact = 0) {
        EACH_TOGETHER {
            pair square = exact_product(power[v].hi, power[v].hi);
            if (!is_exact) square.lo = mul_add(power[v].hi + power[v].hi, power[v].lo, square.lo);
            power[v] = square;
        }
        if (count & bit) EACH_TOGETHER {
            pair product = exact_product(power[v].hi, base[v].hi);
            if (exponent < 0) product.lo = mul_add(power[v].hi, base[v].lo, product.lo);
            power[v] = (pair){product.hi, mul_add(power[v].lo, base[v].hi, product.lo)};
        }
    }
}

/* Does WORD_ROWS rows, and returns a bit for each that is in doubt. So is any that is tiny, infinite or NaN. */
TV_INLINE uint64_t attempt_whole_powers(real *restrict out, const real *restrict bases, int exponent) {
    uint64_t sure = 0;
    _Pragma("GCC unroll 1") for (int i = 0; i < WORD_ROWS; i += TOGETHER * LANES) {
        pair power[TOGETHER];
        powers_as_pairs(power, bases + i, exponent);
        uint64_t bits = 0;
        EACH_TOGETHER {
            vreal x = load(bases + i + v * LANES), hi = power[v].hi, lo = power[v].lo;
            /* Where even the square is zero, there is no doubt. */
            vreal tiny = exponent > 2 ? at_most(x * x, SMALLEST_NORMAL) : splat(SMALLEST_NORMAL);
            vreal margin = mul_add(magnitude(hi), error_of_general_power(hi), tiny), low = hi - (margin - lo);
            store(out + i + v * LANES, low);
            bits |= (uint64_t)lane_bits(equal(low, hi + (margin + lo))) << v * LANES;
        }
        sure |= bits << i;
    }
    return ~sure;
}

OUT_OF_LINE uint64_t attempt_word(real *out, const real *bases, int exponent) {
    if (exponent == 3) return attempt_whole_powers(out, bases, 3);
    if (exponent == 4) return attempt_whole_powers(out, bases, 4);
    return attempt_whole_powers(out, bases, exponent);
}

/* `general` does any number of whole vectors. Its shortcut wants positive bases. */
typedef void general_powers(size_t n, real *out, const real *bases, const real *exponents);

OUT_OF_LINE void settle_doubts(size_t count, const size_t *rows, real *out, const real *x, const real *y,
                               general_powers *general) {
    real bases[MOST_DOUBTS], powers[MOST_DOUBTS];
    const size_t padded = (count + TOGETHER * LANES - 1) & -(size_t)(TOGETHER * LANES);
    const int is_odd = (int)y[0] & 1;
    if (padded == 0) return;
    for (size_t k = 0; k < padded; k++)
        bases[k] = BY_WIDTH(__builtin_fabsf, __builtin_fabs)(x[rows[k < count ? k : 0]]);
    general(padded, powers, bases, y);
    for (size_t k = 0; k < count; k++) {
        real signed_power = BY_WIDTH(__builtin_copysignf, __builtin_copysign)(powers[k], x[rows[k]]);
        out[rows[k]] = is_odd && powers[k] == powers[k] ? signed_power : powers[k];
    }
}

/* Returns whether the exponents are of this kind, and so the block is done. */
TV_INLINE int whole_powers(size_t n, real *out, const real *x, const real *y, general_powers *general) {
    if (n < WORD_ROWS || !(y[0] >= -LARGEST_WHOLE_POWER && y[0] <= LARGEST_WHOLE_POWER)) return 0;
    const int exponent = (int)y[0];
    if (exponent != y[0] || exponent == 0 || exponent == 2) return 0;
    vword differs = (vword)load(y + n - LANES) ^ (vword)splat(y[0]);
    _Pragma("GCC unroll 4") for (size_t i = 0; i + LANES <= n; i += LANES)
        differs |= (vword)load(y + i) ^ (vword)splat(y[0]);
    EACH_LANE(lane) if (differs[lane]) return 0;
    real exponents[MOST_DOUBTS];
    size_t rows[MOST_DOUBTS + USUAL_DOUBTS], count = 0;
    for (int k = 0; k < MOST_DOUBTS; k++) exponents[k] = y[0];
    for (size_t next = 0; next < n; next += WORD_ROWS) {
        const size_t start = next + WORD_ROWS <= n ? next : n - WORD_ROWS;
        uint64_t doubts = attempt_word(out + start, x + start, exponent);
        /* How many there are cannot be predicted, so the usual few are listed whether or not they exist. */
        size_t *listed = rows + count;
        count += __builtin_popcountll(doubts);
        do {
            UNROLLED for (int k = 0; k < USUAL_DOUBTS; k++, doubts &= doubts - 1)
                *listed++ = start + __builtin_ctzll(doubts | 1ull << 63);
        } while (doubts);
        if (count > MOST_DOUBTS - WORD_ROWS || next + WORD_ROWS >= n) {
            settle_doubts(count, rows, out, x, exponents, general);
            count = 0;
        }
    }
    return 1;
}

#endif
