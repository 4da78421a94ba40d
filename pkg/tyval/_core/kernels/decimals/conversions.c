/* Decimals to and from text, and to the nearest f64. */
#include <math.h>

#include "decimals.h"

typedef struct {
    int32_t scale, precision;
} layout;

/* A sign, a point, and the 39 digits that a dead row may have. */
enum { TEXT_ROOM = 41 };

TV_INLINE int spell(TV_KERNEL_PARAMETERS, bool is_wide) {
    int scale = ((const layout *)params)->scale, room = is_wide ? TEXT_ROOM : WORD_DIGITS + 3;
    tv_ref *result = out;
    char *end = context->allocate(context, room * n);
    if (!end) return TV_FAIL_MEMORY;
    for (size_t i = 0; i < n; i++) {
        tv_i128 x = load(in[0], i, is_wide);
        tv_u128 size = size_of(x);
        /* Digits come from one word at a time: 19 from the low one, if there is a high one. */
        tv_u64 high = size >> 64 ? (tv_u64)(size / POWERS[19]) : 0, word = (tv_u64)(size - high * POWERS[19]);
        char *text = end += room;
        for (int place = 0; word || high || place <= scale; place++) {
            if (place == scale && scale) *--text = '.';
            *--text = (char)('0' + word % 10);
            word /= 10;
            if (place == 18 && high) word = high, high = 0;
        }
        if (x < 0) *--text = '-';
        result[i] = (tv_ref){text, end - text};
    }
    return TV_OK;
}

TV_KERNEL(spell_units_i64) { return spell(n, out, in, live, params, context, false); }
TV_KERNEL(spell_units_i128) { return spell(n, out, in, live, params, context, true); }

TV_INLINE bool is_space(char byte) { return byte == ' ' || (byte >= '\t' && byte <= '\r'); }

TV_INLINE const char *past_digits(const char *at, const char *end) {
    while (at < end && (uint8_t)(*at - '0') <= 9) at++;
    return at;
}

/* The reason for failing, or NULL. */
static const char *parse(tv_ref text, const layout *type, tv_i128 *result) {
    static const char FORM[] = "expected a decimal number";
    /* No text has so many digits, so a larger exponent means the same. */
    const tv_i64 far = (tv_i64)1 << 56;
    if (!text.size) return FORM;
    const char *at = text.data, *end = at + text.size;
    while (at < end && is_space(end[-1])) end--;
    while (at < end && is_space(*at)) at++;
    bool is_negative = at < end && *at == '-';
    at += at < end && (*at == '-' || *at == '+');

    const char *first = at, *point = past_digits(at, end);
    bool has_point = point < end && *point == '.';
    const char *last = at = has_point ? past_digits(point + 1, end) : point;
    if (last - first == has_point) return FORM;
    tv_i64 exponent = 0;
    if (at < end && (*at | 0x20) == 'e') {
        bool is_down = ++at < end && *at == '-';
        at += at < end && (*at == '-' || *at == '+');
        if (at == end || past_digits(at, end) != end) return FORM;
        for (; at < end; at++) exponent = exponent > far ? exponent : 10 * exponent + (*at - '0');
        exponent = is_down ? -exponent : exponent;
    }
    if (at != end) return FORM;

    tv_u128 size = 0;
    tv_i64 place = (point - first) + exponent + type->scale;
    for (at = first; at < last; at++) {
        if (at == point) continue;
        place--;
        if ((tv_u64)place < (tv_u64)type->precision) size += POWERS[place] * (uint8_t)(*at - '0');
        else if (*at != '0') return place < 0 ? TOO_FINE : TOO_LARGE;
    }
    *result = with_sign(size, is_negative);
    return NULL;
}

TV_KERNEL(parse_units) {
    const tv_ref *texts = in[0];
    tv_i128 *result = out;
    for (size_t i = 0; i < n; i++) {
        result[i] = 0;
        const char *reason = live && !live[i] ? NULL : parse(texts[i], params, &result[i]);
        if (reason) return refuse(context, reason);
    }
    return TV_OK;
}

TV_INLINE int leading_zeros(tv_u128 x) {
    return x >> 64 ? __builtin_clzll((tv_u64)(x >> 64)) : 64 + __builtin_clzll((tv_u64)x);
}

/* For 0 < size < 2^127. The quotient is taken to 60 bits, and made odd if more follow, so that it rounds only once. */
static double nearest_ratio(tv_u128 size, tv_u128 divisor, bool *is_inexact) {
    int raised = leading_zeros(size) - 1, lowered = leading_zeros(divisor) - 1;
    tv_u64 bits = 0;
    size <<= raised, divisor <<= lowered;
    for (int bit = 0; bit < 60; bit++) {
        bool goes = size >= divisor;
        size = (size - (goes ? divisor : 0)) << 1;
        bits = bits << 1 | goes;
    }
    bits |= size != 0;
    double nearest = (double)(tv_i64)bits;
    *is_inexact = (tv_u64)nearest != bits;
    return ldexp(nearest, lowered - raised - 59);
}

TV_INLINE int to_f64(TV_KERNEL_PARAMETERS, bool is_wide) {
    /* A quotient of two exact doubles is rounded once. */
    int scale = ((const layout *)params)->scale;
    tv_u128 most = scale <= 22 ? (tv_u128)1 << 53 : 0;
    double divisor = (double)POWERS[scale], *result = out;
    tv_i64 fives = scale <= 22 ? (tv_i64)(POWERS[scale] >> scale) : 1;
    for (size_t i = 0; i < n; i++) {
        tv_i128 x = load(in[0], i, is_wide);
        bool is_inexact = false;
        if (!exceeds(x, most)) {
            result[i] = (double)(tv_i64)x / divisor;
            is_inexact = !(context->flags & TV_INEXACT) && (tv_i64)x % fives;
        } else {
            result[i] = live && !live[i] ? 0 : copysign(nearest_ratio(size_of(x), POWERS[scale], &is_inexact), -(x < 0));
        }
        if (is_inexact && (!live || live[i])) context->flags |= TV_INEXACT;
    }
    return TV_OK;
}

TV_KERNEL(units_to_f64_i64) { return to_f64(n, out, in, live, params, context, false); }
TV_KERNEL(units_to_f64_i128) { return to_f64(n, out, in, live, params, context, true); }
