/* The escapes in JSON's strings. */
#ifndef TYVAL_JSON_ESCAPES_H
#define TYVAL_JSON_ESCAPES_H

#include "abi.h"

TV_INLINE int tv_is_digit(char byte) { return (unsigned char)(byte - '0') < 10; }

/* The value of four hexadecimal digits, or -1. It stops at the first other byte. */
static int tv_code_unit(const char *at) {
    int unit = 0;
    for (int i = 0; i < 4; i++) {
        int letter = (at[i] | 0x20) - 'a';
        if (!tv_is_digit(at[i]) && (unsigned)letter > 5) return -1;
        unit = 16 * unit + (tv_is_digit(at[i]) ? at[i] - '0' : 10 + letter);
    }
    return unit;
}

/* The byte that a letter after a backslash stands for, or 0. */
static char tv_escaped(char letter) {
    static const char bytes[256] = {
        ['"'] = '"', ['\\'] = '\\', ['/'] = '/', ['b'] = '\b', ['f'] = '\f', ['n'] = '\n', ['r'] = '\r', ['t'] = '\t',
    };
    return bytes[(unsigned char)letter];
}

/* Writes the content of a string that has been checked, which is never longer. -1 if it has a lone surrogate. */
static ptrdiff_t tv_unescape(const char *at, const char *end, char *out) {
    char *start = out;
    while (at < end) {
        if (*at != '\\' || at[1] != 'u') {
            *out++ = *at == '\\' ? tv_escaped(*++at) : *at;
            at++;
            continue;
        }
        int point = tv_code_unit(at + 2);
        at += 6;
        if (point >> 11 == 0xd800 >> 11) {
            int low = end - at >= 6 && at[0] == '\\' && at[1] == 'u' ? tv_code_unit(at + 2) : 0;
            if (point >= 0xdc00 || low >> 10 != 0xdc00 >> 10) return -1;
            point = 0x10000 + ((point & 0x3ff) << 10 | (low & 0x3ff));
            at += 6;
        }
        int following = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
        *out++ = (char)(following ? 0xff80 >> following | point >> 6 * following : point);
        while (following--) *out++ = (char)(0x80 | (point >> 6 * following & 0x3f));
    }
    return out - start;
}

#endif
