/* Arithmetic on decimals that can fail or round. Each kernel tries a block in one quick pass, which heeds no mask, and
 * goes through its live rows with care only if that meets a value that it cannot settle. */
#include "decimals.h"

static const char OVERFLOWS[] = "the result has more than 38 digits";
static const char BY_ZERO[] = "division by zero";

enum { ROUND_QUIETLY, ROUND_AND_FLAG, REFUSE_TO_ROUND };

/* A quotient is dividend * 10^shift / divisor, rounded to an integer, times 10^zeros. */
typedef struct {
    int32_t shift, zeros, precision;
    int32_t away; /* a bit for each case of `rounds_away` */
    int32_t if_inexact;
} scaling;

/* For a magnitude that lies `rest` above a whole number and `gap` below the next. */
TV_INLINE bool rounds_away(int32_t away, bool is_odd, bool is_negative, bool has_rest, bool is_half, bool is_more) {
    return away >> (has_rest + is_half + is_more + 4 * is_odd + 8 * is_negative) & 1;
}
#define ROUNDS_AWAY(away, whole, is_negative, rest, gap) \
    rounds_away(away, (whole) & 1, is_negative, (rest) != 0, (rest) >= (gap), (rest) > (gap))

typedef struct {
    tv_u128 high, low;
} u256;

static u256 full_product(tv_u128 x, tv_u128 y) {
    tv_u128 x0 = (tv_u64)x, x1 = x >> 64, y0 = (tv_u64)y, y1 = y >> 64;
    tv_u128 low = x0 * y0, middle = x1 * y0 + (low >> 64), other = x0 * y1 + (tv_u64)middle;
    return (u256){x1 * y1 + (middle >> 64) + (other >> 64), other << 64 | (tv_u64)low};
}

/* For x.high < divisor <= 2^127. */
static tv_u128 long_division(u256 x, tv_u128 divisor, tv_u128 *rest) {
    for (int bit = 0; bit < 128; bit++) {
        x.high = x.high << 1 | x.low >> 127;
        bool goes = x.high >= divisor;
        x.high -= goes ? divisor : 0;
        x.low = x.low << 1 | goes;
    }
    *rest = x.high;
    return x.low;
}

typedef struct {
    tv_u128 whole, rest, gap;
    bool is_huge; /* `whole` needs more than 128 bits; `rest` still holds if the shift is at most 38 */
} quotient;

/* x * 10^shift / y, for y > 0 and a shift within 76 of 0. */
TV_INLINE quotient divided(tv_u128 x, tv_u128 y, int shift) {
    quotient made = {0};
    for (; shift < 0; shift = shift < -MOST_DIGITS ? shift + MOST_DIGITS : 0)
        if (__builtin_mul_overflow(y, POWERS[shift < -MOST_DIGITS ? MOST_DIGITS : -shift], &y))
            return (quotient){0, x, ~(tv_u128)0, false};
    if (shift > MOST_DIGITS) {
        made.is_huge = __builtin_mul_overflow(x, POWERS[shift - MOST_DIGITS], &x);
        shift = MOST_DIGITS;
    }
    tv_u128 scaled;
    if (__builtin_mul_overflow(x, POWERS[shift], &scaled)) {
        u256 wide = full_product(x, POWERS[shift]);
        made.is_huge |= wide.high >= y;
        wide.high %= y;
        made.whole = long_division(wide, y, &made.rest);
    } else {
        made.whole = (scaled | y) >> 64 ? scaled / y : (tv_u64)scaled / (tv_u64)y;
        made.rest = scaled - made.whole * y;
    }
    made.gap = y - made.rest;
    return made;
}

/* The reason for failing, or NULL. */
TV_INLINE const char *rounded(tv_i128 x, tv_i128 y, const scaling *how, const char *if_large, tv_i128 *result,
                              tv_context *context) {
    bool is_negative = (x < 0) != (y < 0);
    quotient made = divided(size_of(x), size_of(y), how->shift);
    if (made.is_huge || made.whole >= POWERS[how->precision]) return if_large;
    if (made.rest && how->if_inexact == REFUSE_TO_ROUND) return TOO_FINE;
    tv_u128 size = made.whole + ROUNDS_AWAY(how->away, made.whole, is_negative, made.rest, made.gap);
    if (__builtin_mul_overflow(size, POWERS[how->zeros], &size) || size >= POWERS[how->precision]) return if_large;
    if (made.rest && how->if_inexact == ROUND_AND_FLAG) context->flags |= TV_INEXACT;
    *result = with_sign(size, is_negative);
    return NULL;
}

TV_KERNEL(divide_units) {
    const tv_i128 *x = in[0], *y = in[1];
    tv_i128 *result = out;
    for (size_t i = 0; i < n; i++) {
        result[i] = 0;
        if (live && !live[i]) continue;
        const char *reason = y[i] ? rounded(x[i], y[i], params, OVERFLOWS, &result[i], context) : BY_ZERO;
        if (reason) return refuse(context, reason);
    }
    return TV_OK;
}

/* At the larger of the two scales, with the dividend's sign. */
TV_KERNEL(remainder_of_units) {
    const tv_i128 *x = in[0], *y = in[1];
    tv_i128 *result = out;
    for (size_t i = 0; i < n; i++) {
        result[i] = 0;
        if (live && !live[i]) continue;
        if (!y[i]) return refuse(context, BY_ZERO);
        result[i] = with_sign(divided(size_of(x[i]), size_of(y[i]), *(const int32_t *)params).rest, x[i] < 0);
    }
    return TV_OK;
}

typedef tv_u64 words __attribute__((vector_size(32), aligned(8)));
enum { FETCH_AHEAD = 4096 };

/* The three quick passes of `rescale` say whether they settled every row. This one vectorises. */
TV_INLINE bool copy_words(size_t n, void *restrict out, const void *restrict in, tv_u64 most, bool from_wide,
                          bool to_wide) {
    const tv_u64 *limbs = in;
    tv_u64 *result = out, lost = 0, signs = 0;
    words all_lost = {0}, all_signs = {0};
    size_t i = 0;
    /* Arrow's columns enter here, and waiting for memory is most of the work. So the next rows are asked for early. */
    for (; from_wide && !to_wide && i + 4 <= n; i += 4) {
        __builtin_prefetch((const void *)((uintptr_t)(limbs + 2 * i) + FETCH_AHEAD), 0, 2);
        words first = *(const words *)(limbs + 2 * i), second = *(const words *)(limbs + 2 * i + 4);
        words low = {first[0], first[2], second[0], second[2]}, high = {first[1], first[3], second[1], second[3]};
        all_lost |= high + (low >> 63);
        all_signs |= (most - low) | (most + low);
        *(words *)(result + i) = low;
    }
    for (int lane = 0; lane < 4; lane++) lost |= all_lost[lane], signs |= all_signs[lane];
    for (; i < n; i++) {
        tv_u64 low = limbs[i << from_wide];
        if (from_wide) lost |= limbs[2 * i + 1] + (low >> 63);
        signs |= (most - low) | (most + low);
        result[i << to_wide] = low;
        if (to_wide) result[2 * i + 1] = -(low >> 63);
    }
    return !lost && !(signs >> 63);
}

TV_INLINE bool raise_words(size_t n, void *restrict out, const void *restrict in, const scaling *how, bool from_wide,
                           bool to_wide) {
    tv_i64 factor = (tv_i64)POWERS[how->shift];
    tv_u128 most = POWERS[how->precision] - 1;
    bool is_odd_one = false;
    for (size_t i = 0; i < n; i++) {
        tv_i128 x = load(in, i, from_wide), raised = (tv_i128)(tv_i64)x * factor;
        is_odd_one |= !is_word(x) | exceeds(raised, most);
        store(out, i, raised, to_wide);
    }
    return !is_odd_one;
}

/* Below 2^63, a quotient is the top of a product with the divisor's reciprocal, rounded up to 64 bits. */
TV_INLINE bool lower_words(size_t n, void *restrict out, const void *restrict in, const scaling *how, bool from_wide,
                           bool to_wide) {
    tv_u64 divisor = (tv_u64)POWERS[-how->shift], rests = 0, signs = 0;
    tv_u64 most = how->precision > WORD_DIGITS ? INT64_MAX : (tv_u64)POWERS[how->precision] - 1;
    int top = 63 - __builtin_clzll(divisor), away = how->away;
    tv_u64 reciprocal = (tv_u64)(((tv_u128)1 << (64 + top)) / divisor) + 1;
    for (size_t i = 0; i < n; i++) {
        tv_i128 x = load(in, i, from_wide);
        tv_u64 sign = (tv_u64)((tv_i64)x >> 63), size = ((tv_u64)x ^ sign) - sign;
        tv_u64 whole = (tv_u64)((tv_u128)size * reciprocal >> 64) >> top, rest = size - whole * divisor;
        whole += ROUNDS_AWAY(away, whole, sign & 1, rest, divisor - rest);
        rests |= rest;
        signs |= size | (most - whole) | -(tv_u64)!is_word(x);
        store(out, i, (tv_i64)((whole ^ sign) - sign), to_wide);
    }
    return !(signs >> 63) && (!rests || how->if_inexact == ROUND_QUIETLY);
}

TV_INLINE int rescale(TV_KERNEL_PARAMETERS, bool from_wide, bool to_wide) {
    const scaling *how = params;
    if (!how->zeros && how->shift >= -WORD_DIGITS && how->shift <= WORD_DIGITS) {
        tv_u64 most = (tv_u64)POWERS[how->precision < WORD_DIGITS ? how->precision : WORD_DIGITS] - 1;
        if (how->shift == 0 ? copy_words(n, out, in[0], most, from_wide, to_wide)
            : how->shift > 0 ? raise_words(n, out, in[0], how, from_wide, to_wide)
                             : lower_words(n, out, in[0], how, from_wide, to_wide))
            return TV_OK;
    }
    for (size_t i = 0; i < n; i++) {
        tv_i128 x = load(in[0], i, from_wide), result = x;
        bool is_settled = (live && !live[i]) || (!how->shift && !exceeds(x, POWERS[how->precision] - 1));
        const char *reason = is_settled && !how->zeros ? NULL : rounded(x, 1, how, TOO_LARGE, &result, context);
        if (reason && (!live || live[i])) return refuse(context, reason);
        store(out, i, result, to_wide);
    }
    return TV_OK;
}

#define RESCALE(name, from_wide, to_wide) \
    TV_KERNEL(name) { return rescale(n, out, in, live, params, context, from_wide, to_wide); }

RESCALE(rescale_to_word_i64, false, false)
RESCALE(rescale_to_word_i128, true, false)
RESCALE(rescale_to_wide_i64, false, true)
RESCALE(rescale_to_wide_i128, true, true)

/* Each operand is first multiplied by a power of ten. */
typedef struct {
    int32_t left_shift, right_shift, subtracts;
} alignment;

static bool exact_sum(tv_i128 x, tv_i128 y, const alignment *how, tv_i128 *result) {
    bool x_is_negative = x < 0, y_is_negative = (y < 0) != how->subtracts;
    tv_u128 left, right, size;
    /* Only one is scaled, so the other cannot bring such a product back within 38 digits. */
    if (__builtin_mul_overflow(size_of(x), POWERS[how->left_shift], &left)) return false;
    if (__builtin_mul_overflow(size_of(y), POWERS[how->right_shift], &right)) return false;
    if (x_is_negative != y_is_negative) size = left > right ? left - right : right - left;
    else if (__builtin_add_overflow(left, right, &size)) return false;
    *result = with_sign(size, left > right ? x_is_negative : y_is_negative);
    return size < POWERS[MOST_DIGITS];
}

/* Zero if the value at these limbs fits in a word. */
TV_INLINE tv_u64 beyond_word(const tv_u64 *limbs) { return limbs[1] + (limbs[0] >> 63); }

TV_KERNEL(add_units) {
    const alignment *how = params;
    const tv_u64 *restrict left = in[0], *restrict right = in[1];
    tv_i128 *restrict result = out;
    if (how->left_shift <= WORD_DIGITS && how->right_shift <= WORD_DIGITS) {
        tv_i64 left_factor = (tv_i64)POWERS[how->left_shift];
        tv_i64 right_factor = (tv_i64)with_sign(POWERS[how->right_shift], how->subtracts);
        tv_u64 lost = 0;
        for (size_t i = 0; i < n; i++) {
            lost |= beyond_word(left + 2 * i) | beyond_word(right + 2 * i);
            result[i] = (tv_i128)(tv_i64)left[2 * i] * left_factor + (tv_i128)(tv_i64)right[2 * i] * right_factor;
        }
        if (!lost) return TV_OK;
    }
    for (size_t i = 0; i < n; i++)
        if (!exact_sum(load(left, i, true), load(right, i, true), how, &result[i]) && (!live || live[i]))
            return refuse(context, OVERFLOWS);
    return TV_OK;
}

/* No product of two words has more than 38 digits. */
TV_KERNEL(multiply_words) {
    const tv_i64 *restrict x = in[0], *restrict y = in[1];
    tv_i128 *restrict result = out;
    for (size_t i = 0; i < n; i++) result[i] = (tv_i128)x[i] * y[i];
    return TV_OK;
}

TV_INLINE int multiply(TV_KERNEL_PARAMETERS, bool is_right_wide) {
    const tv_u64 *restrict left = in[0], *restrict right = in[1];
    tv_i128 *restrict result = out;
    tv_u64 lost = 0;
    for (size_t i = 0; i < n; i++) {
        lost |= beyond_word(left + 2 * i) | (is_right_wide ? beyond_word(right + 2 * i) : 0);
        result[i] = (tv_i128)(tv_i64)left[2 * i] * (tv_i64)right[i << is_right_wide];
    }
    for (size_t i = 0; lost && i < n; i++) {
        tv_i128 x = load(left, i, true), y = load(right, i, is_right_wide);
        tv_u128 size;
        bool overflows = __builtin_mul_overflow(size_of(x), size_of(y), &size) || size >= POWERS[MOST_DIGITS];
        if (overflows && (!live || live[i])) return refuse(context, OVERFLOWS);
        result[i] = with_sign(size, (x < 0) != (y < 0));
    }
    return TV_OK;
}

TV_KERNEL(multiply_units_i64) { return multiply(n, out, in, live, params, context, false); }
TV_KERNEL(multiply_units_i128) { return multiply(n, out, in, live, params, context, true); }

TV_KERNEL(check_total) {
    const tv_i128 *x = in[0];
    tv_i128 *result = out;
    for (size_t i = 0; i < n; i++) {
        if (exceeds(x[i], POWERS[MOST_DIGITS] - 1) && (!live || live[i]))
            return refuse(context, "the total has more than 38 digits");
        result[i] = x[i];
    }
    return TV_OK;
}

TV_KERNEL(low_word) {
    const tv_i64 *restrict limbs = in[0];
    tv_i64 *restrict result = out;
    for (size_t i = 0; i < n; i++) result[i] = limbs[2 * i];
    return TV_OK;
}
