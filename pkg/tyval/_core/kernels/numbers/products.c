/* Matrix products with an f32 or f64 accumulator. A step is one fused multiply-add, and each lane holds another
 * total, so the order of the terms and every bit of the result are the same at each CPU level. */
#include "products.h"

#include <string.h>

#include "abi.h"

#if defined(__AVX512F__)
#include <immintrin.h>
enum { VECTOR_BYTES = 64, TILE_VECTORS = 4 };
#define FUSED_f32 _mm512_fmadd_ps
#define FUSED_f64 _mm512_fmadd_pd
#elif defined(__FMA__)
#include <immintrin.h>
enum { VECTOR_BYTES = 32, TILE_VECTORS = 2 };
#define FUSED_f32 _mm256_fmadd_ps
#define FUSED_f64 _mm256_fmadd_pd
#else
enum { VECTOR_BYTES = 16, TILE_VECTORS = 2 };
#define FUSED_f32(a, b, c) \
    (vector_f32){__builtin_fmaf(a[0], b[0], c[0]), __builtin_fmaf(a[1], b[1], c[1]), \
                 __builtin_fmaf(a[2], b[2], c[2]), __builtin_fmaf(a[3], b[3], c[3])}
#define FUSED_f64(a, b, c) (vector_f64){__builtin_fma(a[0], b[0], c[0]), __builtin_fma(a[1], b[1], c[1])}
#endif

enum { TILE_ROWS = 6, TILE_BYTES = TILE_VECTORS * VECTOR_BYTES };

#define UNROLLED _Pragma("GCC unroll 8")

/* Copies part of a tile's row. The usual, whole one has a fixed size, and so needs no call. */
TV_INLINE void copy_row(void *to, const void *from, size_t bytes) {
    if (bytes == TILE_BYTES) memcpy(to, from, TILE_BYTES);
    else memcpy(to, from, bytes);
}

/* At an edge, spare rows repeat the last and spare columns are zero, so neither raises a flag of its own. */
#define PRODUCT(T)                                                                                                \
    typedef tv_##T vector_##T __attribute__((vector_size(VECTOR_BYTES)));                                         \
    typedef vector_##T row_##T[TILE_VECTORS];                                                                     \
                                                                                                                  \
    TV_INLINE void tile_##T(size_t n, row_##T *tile, const char *const *left, ptrdiff_t step, row_##T *panel) {   \
        row_##T totals[TILE_ROWS];                                                                                \
        UNROLLED for (int i = 0; i < TILE_ROWS; i++)                                                              \
            UNROLLED for (int j = 0; j < TILE_VECTORS; j++) totals[i][j] = tile[i][j];                            \
        for (ptrdiff_t k = 0; k < (ptrdiff_t)n; k++)                                                              \
            UNROLLED for (int i = 0; i < TILE_ROWS; i++) {                                                        \
                vector_##T factor = *(const tv_##T *)(left[i] + k * step) - (vector_##T){0};                      \
                UNROLLED for (int j = 0; j < TILE_VECTORS; j++)                                                   \
                    totals[i][j] = FUSED_##T(factor, panel[k][j], totals[i][j]);                                  \
            }                                                                                                     \
        UNROLLED for (int i = 0; i < TILE_ROWS; i++)                                                              \
            UNROLLED for (int j = 0; j < TILE_VECTORS; j++) tile[i][j] = totals[i][j];                            \
    }                                                                                                             \
                                                                                                                  \
    TV_KERNEL(product_##T) {                                                                                      \
        const tv_piece piece = *(const tv_piece *)params;                                                         \
        const ptrdiff_t size = sizeof(tv_##T), most = TILE_BYTES / size;                                          \
        row_##T panel[TV_PIECE_DEPTH], tile[TILE_ROWS];                                                           \
        for (ptrdiff_t column = 0; column < piece.columns; column += most) {                                      \
            ptrdiff_t width = piece.columns - column < most ? piece.columns - column : most;                      \
            if (width < most) memset(panel, 0, n * TILE_BYTES), memset(tile, 0, sizeof tile);                     \
            for (ptrdiff_t k = 0; k < (ptrdiff_t)n; k++) {                                                        \
                const char *right = (const char *)in[1] + k * piece.right_term + column * piece.right_column;     \
                if (piece.right_column == size) copy_row(panel[k], right, width * size);                          \
                else                                                                                              \
                    for (ptrdiff_t j = 0; j < width; j++)                                                         \
                        ((tv_##T *)panel[k])[j] = *(const tv_##T *)(right + j * piece.right_column);              \
            }                                                                                                     \
            for (ptrdiff_t row = 0; row < piece.rows; row += TILE_ROWS) {                                         \
                const char *left[TILE_ROWS];                                                                      \
                char *totals[TILE_ROWS];                                                                          \
                for (int i = 0; i < TILE_ROWS; i++) {                                                             \
                    ptrdiff_t at = row + i < piece.rows ? row + i : piece.rows - 1;                               \
                    left[i] = (const char *)in[0] + at * piece.left_row;                                          \
                    totals[i] = (char *)out + at * piece.out_row + column * size;                                 \
                    copy_row(tile[i], totals[i], width * size);                                                   \
                }                                                                                                 \
                tile_##T(n, tile, left, piece.left_term, panel);                                                  \
                for (int i = 0; i < TILE_ROWS; i++) copy_row(totals[i], tile[i], width * size);                   \
            }                                                                                                     \
        }                                                                                                         \
        return TV_OK;                                                                                             \
    }

PRODUCT(f32)
PRODUCT(f64)
