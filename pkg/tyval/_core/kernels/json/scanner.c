/* One pass over each JSON document, which checks all of it as Python's decoder would, and notes where some members lie.
 *
 * Only text that starts and ends with a bracket is scanned. Every token stops at that last byte, so only strings and
 * closing brackets need to look for the end. Each `after_` function gives the position after what it read, or NULL.
 */
#include <string.h>

#include "json/escapes.h"

#if defined(__SSE2__)
#include <immintrin.h>
#endif

/* Python reads any number with no more digits than these, before its point and in a positive exponent. */
enum { SAFE_DIGITS = 200, SAFE_EXPONENT_DIGITS = 2, SAFE_BRACKETS = 400 };
enum { DEEPEST = 64, LONGEST_ESCAPED_KEY = 512, WINDOW = 64 };
enum { SCANNED, NOT_SCANNED, UNSURE };

/* A place in the tree of wanted members. The document is the first, and each is followed by those inside it. */
typedef struct {
    int64_t after;    /* the first place that is not inside this one */
    int64_t position; /* in an array; or -1 for a key */
    int64_t key_start, key_size; /* eight bytes can be read from the start */
} place;

typedef struct {
    int64_t reads_mistake; /* whether a member is wanted of the object that describes malformed text */
    place places[];        /* and then their keys */
} wanted;

/* Bytes are told apart a window at a time, so that the end of a token is a shift away from its start. */
typedef struct {
    const char *start, *end, *window;
    uint64_t stops;  /* quotes, backslashes and control characters */
    uint64_t digits;
    int is_unsure;   /* whether Python's decoder must be asked */
} scanner;

#define LIKELY(condition) __builtin_expect(!!(condition), 1)

/* Adds the marks of the bytes from `offset` on. Those of 32 bytes or of 16 take the same steps. */
#define MARK(scan, offset, bits, prefix)                                                                     \
    do {                                                                                                     \
        __m##bits##i bytes = prefix##_loadu_si##bits((const void *)((scan)->window + (offset)));             \
        __m##bits##i values = prefix##_sub_epi8(bytes, prefix##_set1_epi8('0'));                             \
        __m##bits##i stops = prefix##_cmpeq_epi8(prefix##_min_epu8(bytes, prefix##_set1_epi8(0x1f)), bytes)  \
                           | prefix##_cmpeq_epi8(bytes, prefix##_set1_epi8('"'))                             \
                           | prefix##_cmpeq_epi8(bytes, prefix##_set1_epi8('\\'));                           \
        __m##bits##i digits = prefix##_cmpeq_epi8(prefix##_min_epu8(values, prefix##_set1_epi8(9)), values); \
        (scan)->stops |= (uint64_t)(uint32_t)prefix##_movemask_epi8(stops) << (offset);                      \
        (scan)->digits |= (uint64_t)(uint32_t)prefix##_movemask_epi8(digits) << (offset);                    \
    } while (0)

/* The window comes to hold `at`, and never passes the end. */
TV_INLINE void move_window(scanner *scan, const char *at) {
    ptrdiff_t size = scan->end - scan->start < WINDOW ? scan->end - scan->start : WINDOW;
    scan->window = scan->end - at < size ? scan->end - size : at;
    scan->stops = scan->digits = 0;
#if defined(__AVX2__)
    if (LIKELY(size >= 32)) {
        MARK(scan, 0, 256, _mm256);
        MARK(scan, size - 32, 256, _mm256);
        return;
    }
#endif
#if defined(__SSE2__)
    if (size >= 16) {
        for (ptrdiff_t offset = 0; offset < size - 16; offset += 16) MARK(scan, offset, 128, _mm);
        MARK(scan, size - 16, 128, _mm);
        return;
    }
#endif
    for (ptrdiff_t offset = 0; offset < size; offset++) {
        char byte = scan->window[offset];
        scan->stops |= (uint64_t)((byte == '"') | (byte == '\\') | ((unsigned char)byte < ' ')) << offset;
        scan->digits |= (uint64_t)tv_is_digit(byte) << offset;
    }
}

/* The next stop, or with `in_number` the next byte that is no digit; or the end. */
TV_INLINE const char *next_mark(scanner *scan, const char *at, int in_number) {
    for (;;) {
        ptrdiff_t offset = at - scan->window;
        if (LIKELY(offset < WINDOW)) {
            uint64_t marks = (in_number ? ~scan->digits : scan->stops) >> offset;
            if (LIKELY(marks)) return at + __builtin_ctzll(marks);
            if (scan->end - scan->window <= WINDOW) return scan->end;
            at = scan->window + WINDOW;
        }
        move_window(scan, at);
    }
}

TV_INLINE int is_space(char byte) { return byte == ' ' || byte == '\n' || byte == '\t' || byte == '\r'; }

/* A closing bracket is its opening one plus 2. */
TV_INLINE int opens(char byte) { return (byte | 0x20) == '{'; }

TV_INLINE const char *after_space(const char *at) {
    while ((unsigned char)*at <= ' ' && is_space(*at)) at++;
    return at;
}

TV_INLINE const char *give_up(scanner *scan) {
    scan->is_unsure = 1;
    return NULL;
}

/* `at` is after the opening quote. */
TV_INLINE const char *after_string(scanner *scan, const char *at, int *has_escapes) {
    for (;;) {
        if ((at = next_mark(scan, at, 0)) == scan->end) return NULL;
        if (LIKELY(*at == '"')) return at + 1;
        if (*at != '\\' || !(at[1] == 'u' ? tv_code_unit(at + 2) >= 0 : tv_escaped(at[1]))) return NULL;
        at += at[1] == 'u' ? 6 : 2;
        *has_escapes = 1;
    }
}

TV_INLINE const char *after_number(scanner *scan, const char *at) {
    const char *digits = at + (*at == '-');
    at = next_mark(scan, digits, 1);
    if ((size_t)(at - digits - 1) >= (*digits == '0' ? 1 : SAFE_DIGITS)) return NULL;
    if (*at == '.') {
        digits = at + 1;
        if ((at = next_mark(scan, digits, 1)) == digits) return NULL;
    }
    if (LIKELY((*at | 0x20) != 'e')) return at;
    int shrinks = at[1] == '-';
    digits = at + 1 + (shrinks || at[1] == '+');
    for (at = digits; tv_is_digit(*at);) at++;
    return at > digits && (shrinks || at - digits <= SAFE_EXPONENT_DIGITS) ? at : NULL;
}

/* True and false come in any order, so they take the same path. */
TV_INLINE const char *after_word(const scanner *scan, const char *at) {
    if (scan->end - at < 5) return NULL;
    int is_false = *at == 'f';
    uint32_t word, spelled[3];
    memcpy(&word, at + is_false, 4);
    memcpy(spelled, "truenullalse", 12);
    return (word == spelled[2 * is_false]) | (word == spelled[1 + is_false]) ? at + 4 + is_false : NULL;
}

TV_INLINE int same_key(const char *own, tv_ref key, ptrdiff_t readable) {
    if (!LIKELY((size_t)key.size - 1 < 8 && readable >= 8)) return !key.size || !memcmp(own, key.data, (size_t)key.size);
    uint64_t left, right;
    memcpy(&left, own, 8);
    memcpy(&right, key.data, 8);
    return !((left ^ right) << (64 - 8 * key.size));
}

/* The place inside `outer` that has this position and key, or NULL. */
TV_INLINE const place *place_of(const place *places, const place *outer, int64_t position, tv_ref key, ptrdiff_t readable) {
    for (const place *inner = outer + 1; inner < places + outer->after; inner = places + inner->after)
        if (inner->key_size == key.size && inner->position == position
            && same_key((const char *)(places + places->after) + inner->key_start, key, readable))
            return inner;
    return NULL;
}

static __attribute__((noinline, cold)) const place *place_of_escaped(const place *places, const place *outer, tv_ref key) {
    char plain[LONGEST_ESCAPED_KEY];
    return place_of(places, outer, -1, (tv_ref){plain, tv_unescape(key.data, key.data + key.size, plain)}, 0);
}

/* A string has characters at positions, and those are no part of the text as values are. */
TV_INLINE int is_indexed(const place *places, const place *outer) {
    return outer + 1 < places + outer->after && outer[1].position >= 0;
}

/* An array or an object that is open. */
typedef struct {
    const place *place; /* NULL if it is not wanted */
    int64_t position;
    char closer;
} container;

/* Of two members with one key, the later counts. */
TV_INLINE const char *after_document(scanner *scan, const place *places, tv_ref *found) {
    container stack[DEEPEST], *top = stack, inner = {places, 0, (char)(*scan->start + 2)};
    const char *at = after_space(scan->start + 1);
    move_window(scan, scan->start);
    if (*at == inner.closer) return at + 1;
    for (;;) {
        const place *member = NULL;
        int has_escapes = 0;
        if (inner.closer == '}') {
            tv_ref key = {at + 1, 0};
            if (*at != '"' || !(at = after_string(scan, at + 1, &has_escapes))) return NULL;
            key.size = at - 1 - key.data;
            if (!LIKELY(*at == ':') && *(at = after_space(at)) != ':') return NULL;
            at = after_space(at + 1);
            if (inner.place && LIKELY(!has_escapes)) member = place_of(places, inner.place, -1, key, scan->end - key.data);
            else if (inner.place && key.size > LONGEST_ESCAPED_KEY) return give_up(scan);
            else if (inner.place) member = place_of_escaped(places, inner.place, key);
        } else if (inner.place) {
            member = place_of(places, inner.place, inner.position++, (tv_ref){NULL, 0}, 0);
        }
        if (member) {
            tv_ref *own = found + (member - places);
            if (!LIKELY(!own->size)) memset(own, 0, (size_t)(found + member->after - own) * sizeof(tv_ref));
            if (*at == '"' && is_indexed(places, member)) return give_up(scan);
            own->data = at;
        }
        if (*at == '"') {
            at = after_string(scan, at + 1, &has_escapes);
        } else if (*at <= '9') {
            at = after_number(scan, at);
        } else if (!opens(*at)) {
            at = after_word(scan, at);
        } else {
            if (top == stack + DEEPEST) return give_up(scan);
            *top++ = inner;
            inner = (container){member, 0, (char)(*at + 2)};
            if (*(at = after_space(at + 1)) != inner.closer) continue;
            member = NULL;
        }
        if (!at) return NULL;
        for (;;) {
            if (member) found[member - places].size = at - found[member - places].data;
            if (*at == ',' || (*at != inner.closer && *(at = after_space(at)) == ',')) break;
            if (*at++ != inner.closer) return NULL;
            if (top == stack) return at;
            if (at == scan->end) return NULL;
            member = inner.place;
            inner = *--top;
        }
        at = after_space(at + 1);
    }
}

/* Out of line, so that the registers are all its own. */
static __attribute__((noinline)) int scan_document(const char *start, const char *end, const place *places, tv_ref *found) {
    scanner scan = {.start = start, .end = end};
    return after_document(&scan, places, found) == end ? SCANNED : scan.is_unsure ? UNSURE : NOT_SCANNED;
}

/* For text that was not scanned to its end: whether Python's decoder might read it, or fail on one of its limits. */
static int may_pass_limits(const char *at, const char *end) {
    ptrdiff_t brackets = 0, digits = 0, most_digits = SAFE_DIGITS;
    for (; at < end; at++) {
        if (tv_is_digit(*at) && ++digits > most_digits) return 1;
        if (tv_is_digit(*at) || (*at == '+' && !digits)) continue;
        most_digits = digits && (*at | 0x20) == 'e' ? SAFE_EXPONENT_DIGITS : SAFE_DIGITS;
        digits = 0;
        brackets += opens(*at);
    }
    return brackets > SAFE_BRACKETS;
}

/* Each result points to the text of each place, and its size says whether the document is other than `null`.
 * Malformed text, and a document of one scalar, have no members. A row that only Python's decoder can judge fails. */
TV_KERNEL(scan_json) {
    const wanted *tree = params;
    const place *places = tree->places;
    const tv_ref *texts = in[0];
    const size_t count = (size_t)places->after;
    tv_ref *result = out, *found = (tv_ref *)context->allocate(context, (ptrdiff_t)(n * count * sizeof(tv_ref)));
    if (!found) return TV_FAIL_MEMORY;
    memset(found, 0, n * count * sizeof(tv_ref));
    for (size_t i = 0; i < n; i++, found += count) {
        result[i] = (tv_ref){(const char *)found, 1};
        if (live && !live[i]) continue;
        const char *start = texts[i].data, *end = start + texts[i].size;
        while (start < end && is_space(end[-1])) end--;
        while (start < end && is_space(*start)) start++;
        int is_bracketed = end - start >= 2 && opens(*start) && end[-1] == *start + 2;
        int outcome = is_bracketed ? scan_document(start, end, places, found) : NOT_SCANNED;
        if (outcome == SCANNED) continue;
        memset(found, 0, count * sizeof(tv_ref));
        if (start < end && *start == '"' && is_indexed(places, places)) outcome = UNSURE;
        if (outcome == UNSURE || tree->reads_mistake || may_pass_limits(start, end)) return TV_FAIL_VALUE;
        result[i].size = end - start != 4 || memcmp(start, "null", 4);
    }
    return TV_OK;
}
