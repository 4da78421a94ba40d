/* Reading and writing the numbers in the text of a time. */
#ifndef TYVAL_TIME_DIGITS_H
#define TYVAL_TIME_DIGITS_H

#include <string.h>

#include "abi.h"

static const char DIGIT_PAIRS[] =
    "00010203040506070809101112131415161718192021222324252627282930313233343536373839404142434445464748495051525354555657"
    "585960616263646566676869707172737475767778798081828384858687888990919293949596979899";

TV_INLINE char *write_digits(char *text, int count, uint32_t number) {
    int at = count;
    for (; at >= 2; at -= 2, number /= 100) memcpy(text + at - 2, DIGIT_PAIRS + 2 * (number % 100), 2);
    if (at) *text = (char)('0' + number % 10);
    return text + count;
}

static inline char *write_number(char *text, uint32_t number) {
    int count = 1;
    for (uint32_t rest = number; rest >= 10; rest /= 10) count++;
    return write_digits(text, count, number);
}

TV_INLINE int is_digit(char byte) { return (uint8_t)(byte - '0') <= 9; }
TV_INLINE int is_space(char byte) { return byte == ' ' || (byte >= '\t' && byte <= '\r'); }

/* Negative if one is no digit. */
TV_INLINE int32_t read_digits(const char *text, int count) {
    int32_t number = 0, is_bad = 0;
    for (int at = 0; at < count; at++) {
        number = 10 * number + (uint8_t)(text[at] - '0');
        is_bad |= !is_digit(text[at]);
    }
    return is_bad ? -1 : number;
}

typedef struct {
    const char *at, *end;
} cursor;

TV_INLINE cursor trimmed(tv_ref text) {
    cursor made = {text.data, text.size ? text.data + text.size : text.data};
    while (made.at < made.end && is_space(made.end[-1])) made.end--;
    while (made.at < made.end && is_space(*made.at)) made.at++;
    return made;
}

TV_INLINE int accept(cursor *text, char byte) {
    int is_there = text->at < text->end && *text->at == byte;
    if (is_there) text->at++;
    return is_there;
}

TV_INLINE int sees_digit(const cursor *text) { return text->at < text->end && is_digit(*text->at); }

/* Exactly so many digits, or a negative number. */
TV_INLINE int32_t take_digits(cursor *text, int count) {
    if (text->end - text->at < count) return -1;
    text->at += count;
    return read_digits(text->at - count, count);
}

enum { NO_FRACTION = -1, TOO_FINE = -2 };

/* The digits after a point, as nanoseconds. */
static inline int32_t take_fraction(cursor *text, ptrdiff_t most) {
    int32_t nanos = 0, worth = 100000000;
    if (!sees_digit(text)) return NO_FRACTION;
    for (; most && sees_digit(text); most--, text->at++, worth /= 10) {
        if (!worth && *text->at != '0') return TOO_FINE;
        nanos += worth * (*text->at - '0');
    }
    return nanos;
}

#endif
