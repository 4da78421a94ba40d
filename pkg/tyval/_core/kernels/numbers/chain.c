/* A run of float arithmetic as one kernel.
 *
 * A block loop stores and reloads every intermediate. A chain keeps a tile of the running value in vector
 * registers and interprets a few steps over it, so each operand is read once and only the result is written.
 * `params` is the steps, one byte each, up to END. Steps take their operands from `in`, in order.
 */
#include "floats.h"

/* The low bits of a step say where its operand comes from. lower/chains.py writes these codes. */
enum { COLUMN, SCALAR, COLUMN_TIMES_COLUMN, COLUMN_TIMES_SCALAR };
enum { LOAD = 0, ADD = 4, SUB = 8, SUB_FROM = 12, MUL = 16, DIV = 20, DIV_INTO = 24, SQUARE = 28, NEG, ABS, SQRT, END };

#if defined(__AVX512F__)
enum { VECTOR_BYTES = 64, TILE = 16 };
#elif defined(__AVX2__)
enum { VECTOR_BYTES = 32, TILE = 12 };
#else
enum { VECTOR_BYTES = 16, TILE = 8 };
#endif

#define EACH(count) _Pragma("GCC unroll 16") for (int v = 0; v < count; v++)

/* Hiding the address keeps GCC from precomputing an offset for each vector of a tile, and then spilling them. */
#define TILE_OF(name, V, T, pointer) \
    V *name = (V *)((T *)(pointer) + i); \
    __asm__("" : "+r"(name))

#define OPERAND_CASES(code, V, T, count, operator)                            \
    case code + COLUMN: {                                                     \
        TILE_OF(column, V, T, *operand++);                                    \
        EACH(count) value[v] = operator(value[v], column[v]);                 \
        continue;                                                             \
    }                                                                         \
    case code + SCALAR: {                                                     \
        const V scalar = *(const T *)*operand++ - (V){0};                     \
        EACH(count) value[v] = operator(value[v], scalar);                    \
        continue;                                                             \
    }                                                                         \
    case code + COLUMN_TIMES_COLUMN: {                                        \
        TILE_OF(column, V, T, *operand++);                                    \
        TILE_OF(factor, V, T, *operand++);                                    \
        EACH(count) value[v] = operator(value[v], column[v] * factor[v]);     \
        continue;                                                             \
    }                                                                         \
    case code + COLUMN_TIMES_SCALAR: {                                        \
        TILE_OF(column, V, T, *operand++);                                    \
        const T factor = *(const T *)*operand++;                              \
        EACH(count) value[v] = operator(value[v], column[v] * factor);        \
        continue;                                                             \
    }

#define DO_LOAD(x, y) (y)
#define DO_ADD(x, y) ((x) + (y))
#define DO_SUB(x, y) ((x) - (y))
#define DO_SUB_FROM(x, y) ((y) - (x))
#define DO_MUL(x, y) ((x) * (y))
#define DO_DIV(x, y) ((x) / (y))
#define DO_DIV_INTO(x, y) ((y) / (x))

/* Advances `i` by tiles of `count` values of type V while they fit. */
#define TILES(V, T, count, magnitude, root)                                          \
    for (; i + count * (sizeof(V) / sizeof(T)) <= n; i += count * (sizeof(V) / sizeof(T))) { \
        V value[count] = {0};                                                        \
        const void *const *operand = in;                                             \
        for (const uint8_t *step = params;; step++) {                                \
            switch (*step) {                                                         \
                OPERAND_CASES(LOAD, V, T, count, DO_LOAD)                            \
                OPERAND_CASES(ADD, V, T, count, DO_ADD)                              \
                OPERAND_CASES(SUB, V, T, count, DO_SUB)                              \
                OPERAND_CASES(SUB_FROM, V, T, count, DO_SUB_FROM)                    \
                OPERAND_CASES(MUL, V, T, count, DO_MUL)                              \
                OPERAND_CASES(DIV, V, T, count, DO_DIV)                              \
                OPERAND_CASES(DIV_INTO, V, T, count, DO_DIV_INTO)                    \
            case SQUARE: EACH(count) value[v] *= value[v]; continue;                 \
            case NEG: EACH(count) value[v] = -value[v]; continue;                    \
            case ABS: EACH(count) value[v] = magnitude(value[v]); continue;          \
            case SQRT: EACH(count) value[v] = root(value[v]); continue;              \
            case END: break;                                                         \
            default: __builtin_unreachable();                                        \
            }                                                                        \
            break;                                                                   \
        }                                                                            \
        TILE_OF(result, V, T, out);                                                  \
        EACH(count) result[v] = value[v];                                            \
    }

#if defined(__x86_64__)
#include <immintrin.h>
#if defined(__AVX512F__)
#define ROOT(suffix) _mm512_sqrt_##suffix
#elif defined(__AVX2__)
#define ROOT(suffix) _mm256_sqrt_##suffix
#else
#define ROOT(suffix) _mm_sqrt_##suffix
#endif
#define ROOT_f32 ROOT(ps)
#define ROOT_f64 ROOT(pd)
#else
#include <arm_neon.h>
#define ROOT_f32 vsqrtq_f32
#define ROOT_f64 vsqrtq_f64
#endif

#define CHAIN(T, U)                                                                                      \
    typedef tv_##T vector_##T __attribute__((vector_size(VECTOR_BYTES), aligned(4)));                    \
    typedef tv_##U bits_##T __attribute__((vector_size(VECTOR_BYTES)));                                  \
    TV_INLINE vector_##T magnitude_##T(vector_##T x) { return (vector_##T)((bits_##T)x & ((tv_##U)-1 >> 1)); } \
    TV_KERNEL(chain_##T) {                                                                               \
        size_t i = 0;                                                                                    \
        TILES(vector_##T, tv_##T, TILE, magnitude_##T, ROOT_##T)                                         \
        TILES(vector_##T, tv_##T, 4, magnitude_##T, ROOT_##T)                                            \
        TILES(vector_##T, tv_##T, 1, magnitude_##T, ROOT_##T)                                            \
        TILES(tv_##T, tv_##T, 1, tv_abs_##T, tv_sqrt_##T)                                                \
        return TV_OK;                                                                                    \
    }

CHAIN(f32, u32)
CHAIN(f64, u64)
