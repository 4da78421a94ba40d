/* Products of matrices of bytes, with 32-bit totals that wrap. No step rounds or saturates, so every CPU level gives
 * the exact total modulo 2^32.
 *
 * Each 32-bit lane holds one column's total, and a step adds a few neighbouring terms to it. Where the processor has
 * VNNI those are four bytes. Elsewhere they are two, widened to 16 bits first, since `pmaddubsw` would saturate. */
#include <string.h>

#include "abi.h"
#include "products.h"

#if defined(__SSE2__)
#include <immintrin.h>
#endif

#if defined(__AVX512BW__)
enum { LANES = 16, TILE_VECTORS = 4 };
#elif defined(__AVX2__)
enum { LANES = 8, TILE_VECTORS = 2 };
#else
enum { LANES = 4, TILE_VECTORS = 2 };
#endif

enum { TILE_ROWS = 6, TILE_COLUMNS = TILE_VECTORS * LANES, STEPS = TV_PIECE_DEPTH, PAIR = 2, QUAD = 4 };

#define UNROLLED _Pragma("GCC unroll 8")

typedef uint32_t lanes __attribute__((vector_size(4 * LANES)));
typedef lanes loose_lanes __attribute__((aligned(4)));
typedef lanes tile_row[TILE_VECTORS];

/* What is constant in each copy of the loops. */
typedef struct {
    int terms; /* in a step */
    int is_signed;
} kind;

TV_INLINE lanes pair_products(lanes a, lanes b) {
#if defined(__AVX512BW__)
    return (lanes)_mm512_madd_epi16((__m512i)a, (__m512i)b);
#elif defined(__AVX2__)
    return (lanes)_mm256_madd_epi16((__m256i)a, (__m256i)b);
#elif defined(__SSE2__)
    return (lanes)_mm_madd_epi16((__m128i)a, (__m128i)b);
#else
    lanes made;
    for (int i = 0; i < LANES; i++)
        made[i] = (int16_t)a[i] * (int16_t)b[i] + (int16_t)(a[i] >> 16) * (int16_t)(b[i] >> 16);
    return made;
#endif
}

/* VNNI multiplies unsigned bytes by signed ones. So the left side comes with its top bits flipped, which moves it to
 * the other range, and each total starts at minus what a row of flipped zeros would add. */
TV_INLINE uint8_t flip_of(kind is) { return is.terms == QUAD ? 0x80 : 0; }

TV_INLINE lanes step(kind is, lanes totals, lanes left, lanes right) {
#if defined(__AVX512BW__)
    if (is.terms == QUAD) {
        /* Written out, so that only these copies of the loops need the extension. */
        __asm__("vpdpbusd %2, %1, %0" : "+v"(totals) : "v"(is.is_signed ? left : right), "v"(is.is_signed ? right : left));
        return totals;
    }
#endif
    return totals + pair_products(left, right);
}

/* A byte in the low part of a lane. */
TV_INLINE uint32_t widened(kind is, uint8_t byte) {
    return is.terms == PAIR && is.is_signed ? (uint16_t)(int8_t)byte : byte;
}

/* The right side's terms for a tile's columns, a step to a row. Whatever lies beyond an edge is zero. */
TV_INLINE void pack_right(kind is, tile_row *panel, const uint8_t *right, ptrdiff_t depth, ptrdiff_t width,
                          const tv_piece *piece) {
    const ptrdiff_t down = piece->right_term, across = piece->right_column, shift = 32 / is.terms;
    const ptrdiff_t whole = depth / is.terms;
    uint32_t *restrict words = (uint32_t *)panel;
    if (width < TILE_COLUMNS) memset(panel, 0, whole * sizeof *panel);
    if (across == 1 && width == TILE_COLUMNS)
        for (ptrdiff_t k = 0; k < whole; k++)
            for (int j = 0; j < TILE_COLUMNS; j++) {
                uint32_t word = 0;
                UNROLLED for (int t = 0; t < is.terms; t++)
                    word |= widened(is, right[(k * is.terms + t) * down + j]) << t * shift;
                words[k * TILE_COLUMNS + j] = word;
            }
    else
        for (ptrdiff_t j = 0; j < width; j++)
            for (ptrdiff_t k = 0; k < whole; k++) {
                const uint8_t *first = right + k * is.terms * down + j * across;
                uint32_t word = 0;
                if (is.terms == QUAD && down == 1) memcpy(&word, first, QUAD);
                else UNROLLED for (int t = 0; t < is.terms; t++) word |= widened(is, first[t * down]) << t * shift;
                words[k * TILE_COLUMNS + j] = word;
            }
    if (depth % is.terms) memset(panel[whole], 0, sizeof *panel);
    for (ptrdiff_t k = whole * is.terms; k < depth; k++)
        for (ptrdiff_t j = 0; j < width; j++)
            words[whole * TILE_COLUMNS + j] |= widened(is, right[k * down + j * across]) << k % is.terms * shift;
}

/* The rest of the last step may hold anything, since it meets zeros. */
TV_INLINE void pack_left(kind is, void *restrict words, const uint8_t *restrict left, ptrdiff_t depth) {
    if (is.terms == QUAD)
        for (ptrdiff_t k = 0; k < depth; k++) ((uint8_t *)words)[k] = left[k] ^ flip_of(is);
    else
        for (ptrdiff_t k = 0; k < depth; k++) ((uint16_t *)words)[k] = (uint16_t)widened(is, left[k]);
}

TV_INLINE void multiply_tile(kind is, int rows, ptrdiff_t steps, uint32_t (*left)[STEPS], tile_row *panel,
                             const lanes *start, char *out, ptrdiff_t out_row, ptrdiff_t width, int adds) {
    tile_row totals[TILE_ROWS];
    UNROLLED for (int i = 0; i < rows; i++) UNROLLED for (int j = 0; j < TILE_VECTORS; j++) totals[i][j] = start[j];
    for (ptrdiff_t k = 0; k < steps; k++)
        UNROLLED for (int i = 0; i < rows; i++) {
            lanes factor = left[i][k] + (lanes){0};
            UNROLLED for (int j = 0; j < TILE_VECTORS; j++) totals[i][j] = step(is, totals[i][j], factor, panel[k][j]);
        }
    if (width == TILE_COLUMNS) {
        UNROLLED for (int i = 0; i < rows; i++) {
            loose_lanes *row = (loose_lanes *)(out + i * out_row);
            UNROLLED for (int j = 0; j < TILE_VECTORS; j++) row[j] = adds ? row[j] + totals[i][j] : totals[i][j];
        }
        return;
    }
    tile_row edge[TILE_ROWS];
    UNROLLED for (int i = 0; i < rows; i++) UNROLLED for (int j = 0; j < TILE_VECTORS; j++) edge[i][j] = totals[i][j];
    for (int i = 0; i < rows; i++) {
        uint32_t *row = (uint32_t *)(out + i * out_row);
        for (ptrdiff_t j = 0; j < width; j++) row[j] = (adds ? row[j] : 0) + ((uint32_t *)edge[i])[j];
    }
}

TV_INLINE void multiply_panel(kind is, ptrdiff_t depth, ptrdiff_t width, char *out, const uint8_t *left,
                              const uint8_t *right, const tv_piece *piece, int adds) {
    const ptrdiff_t steps = (depth + is.terms - 1) / is.terms;
    tile_row panel[STEPS], start = {{0}};
    uint32_t words[TILE_ROWS][STEPS] __attribute__((aligned(sizeof(lanes))));
    pack_right(is, panel, right, depth, width, piece);
    for (ptrdiff_t k = 0; k < steps && flip_of(is); k++)
        UNROLLED for (int j = 0; j < TILE_VECTORS; j++)
            start[j] = step(is, start[j], 0x01010101u * flip_of(is) + (lanes){0}, panel[k][j]);
    UNROLLED for (int j = 0; j < TILE_VECTORS; j++) start[j] = -start[j];
    for (int i = 0; i < TILE_ROWS; i++) words[i][steps - 1] = 0;
    for (ptrdiff_t row = 0; row < piece->rows;) {
        const int rows = piece->rows - row < TILE_ROWS ? 1 : TILE_ROWS;
        char *totals = out + row * piece->out_row;
        for (int i = 0; i < rows; i++) pack_left(is, words[i], left + (row + i) * piece->left_row, depth);
        if (rows == 1) multiply_tile(is, 1, steps, words, panel, start, totals, piece->out_row, width, adds);
        else multiply_tile(is, TILE_ROWS, steps, words, panel, start, totals, piece->out_row, width, adds);
        row += rows;
    }
}

TV_INLINE int multiply(kind is, ptrdiff_t depth, char *out, const void *const *in, tv_piece piece) {
    const ptrdiff_t deepest = STEPS * is.terms;
    for (ptrdiff_t column = 0; column < piece.columns; column += TILE_COLUMNS)
        for (ptrdiff_t done = 0; done < depth; done += deepest)
            multiply_panel(is, depth - done < deepest ? depth - done : deepest,
                           piece.columns - column < TILE_COLUMNS ? piece.columns - column : TILE_COLUMNS,
                           out + column * sizeof(uint32_t), (const uint8_t *)in[0] + done,
                           (const uint8_t *)in[1] + done * piece.right_term + column * piece.right_column, &piece,
                           done || !piece.is_first);
    return TV_OK;
}

#if defined(__AVX512BW__)
extern int tv_has_vnni; /* in levels.c */
#define HAS_VNNI tv_has_vnni
#else
#define HAS_VNNI 0
#endif

#define BYTE_PRODUCT(T, is_signed)                                                                   \
    TV_KERNEL(product_##T) {                                                                         \
        if (HAS_VNNI) return multiply((kind){QUAD, is_signed}, n, out, in, *(const tv_piece *)params); \
        return multiply((kind){PAIR, is_signed}, n, out, in, *(const tv_piece *)params);             \
    }

BYTE_PRODUCT(i8, 1)
BYTE_PRODUCT(u8, 0)
