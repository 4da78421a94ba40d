/* Float arithmetic, comparisons and selections as one kernel, for the type that REAL_BITS selects.
 *
 * A block loop stores and reloads every intermediate. A chain keeps a tile of the running value in vector registers
 * and interprets its instructions over it, so that all the operands stream in together and only the result is written.
 * A bool is a lane of ones or of zeros. lower/chains.py writes the instructions.
 */
#include "maths/lanes.h"

typedef struct {
    uint8_t action, form, x, y, z; /* x, y and z are slots */
} instruction;

/* The slots are the kernel's operands, which come in this order, and then tiles for values that wait their turn. */
typedef struct {
    uint8_t columns, bool_columns, scalars, waiting, gives_bools, length;
    instruction instructions[];
} chain;

enum { MOST_SLOTS = 40, MOST_INSTRUCTIONS = 4 * MOST_SLOTS + 5 };
enum { TILE = VECTOR_BYTES == 64 ? 16 : 12, TILE_ROWS = TILE * LANES };

enum {
    LOAD, ADD, SUB, SUB_FROM, MUL, DIV, DIV_INTO, LT, LE, GT, GE, EQ, NE, MINIMUM, MAXIMUM, AND, OR, XOR,
    SQUARE, NEG, ABS, SQRT, FLOOR, CEIL, INVERT, SELECT, SELECT_OR_SCALAR, MUL_THEN_ADD, MUL_THEN_SUB, SAVE, END,
    ACTIONS,
};

/* An action's operand is a slot, or one operation on two. Its form says which, plus which slots are scalars. */
enum { PLAIN = 0, TIMES = 4, PLUS = 8, MINUS = 12, BELOW = 16, UP_TO = 20, BOOLS = 24, FORMS };
enum { CC = 0, SC = 1, CS = 2, SS = 3 };

#define BITS(x) ((vword)(x))
#define DO_LOAD(x, y) (y)
#define DO_ADD(x, y) ((x) + (y))
#define DO_SUB(x, y) ((x) - (y))
#define DO_SUB_FROM(x, y) ((y) - (x))
#define DO_MUL(x, y) ((x) * (y))
#define DO_DIV(x, y) ((x) / (y))
#define DO_DIV_INTO(x, y) ((y) / (x))
#define DO_LT(x, y) ((vreal)((x) < (y)))
#define DO_LE(x, y) ((vreal)((x) <= (y)))
#define DO_GT(x, y) DO_LT(y, x)
#define DO_GE(x, y) DO_LE(y, x)
#define DO_EQ(x, y) ((vreal)((x) == (y)))
#define DO_NE(x, y) ((vreal)((x) != (y)))
#define DO_MINIMUM(x, y) minimum(x, y)
#define DO_MAXIMUM(x, y) (-minimum(-(x), -(y)))
#define DO_AND(x, y) ((vreal)(BITS(x) & BITS(y)))
#define DO_OR(x, y) ((vreal)(BITS(x) | BITS(y)))
#define DO_XOR(x, y) ((vreal)(BITS(x) ^ BITS(y)))
#define DO_SQUARE(x, y) ((x) * (x))
#define DO_NEG(x, y) (-(x))
#define DO_ABS(x, y) magnitude(x)
#define DO_SQRT(x, y) square_root(x)
#define DO_FLOOR(x, y) round_down(x)
#define DO_CEIL(x, y) (-round_down(-(x)))
#define DO_INVERT(x, y) ((vreal)~BITS(x))

/* As tv_minimum has it. */
TV_INLINE vreal minimum(vreal x, vreal y) { return DO_OR(at_most_lanes(x, y), at_most_lanes(y, x)); }

TV_INLINE vreal select_lanes(vreal truths, vreal yes, vreal no) {
#if VECTOR_BYTES == 64
    return (vreal)((BITS(truths) & BITS(yes)) | (~BITS(truths) & BITS(no)));
#else
    return choose_lanes((vmask)truths, yes, no);
#endif
}

typedef int8_t vbytes __attribute__((vector_size(LANES), aligned(1)));

TV_INLINE vreal load_bools(const char *bools) {
#if VECTOR_BYTES == 32
    vbytes bytes = *(const vbytes *)bools;
    return (vreal)-(vword)BY_WIDTH(_mm256_cvtepu8_epi32(_mm_cvtsi64_si128((int64_t)bytes)),
                                   _mm256_cvtepu8_epi64(_mm_cvtsi32_si128((int32_t)bytes)));
#else
    return (vreal)-__builtin_convertvector(*(const vbytes *)bools, vsigned);
#endif
}

/* Four vectors at a time. */
TV_INLINE void store_bools(char *bools, vreal a, vreal b, vreal c, vreal d) {
#if VECTOR_BYTES == 32
    /* Packing works within each half of a vector, so the last step puts the halves' bytes in turn. */
    __m256i ab = _mm256_packs_epi32((__m256i)a, (__m256i)b), cd = _mm256_packs_epi32((__m256i)c, (__m256i)d);
#if REAL_BITS == 32
    __m256i bytes = _mm256_abs_epi8(_mm256_packs_epi16(ab, cd));
    _mm256_storeu_si256((void *)bools, _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)));
#else
    __m256i pairs = _mm256_packs_epi32(ab, cd), bytes = _mm256_abs_epi8(_mm256_packs_epi16(pairs, pairs));
    __m128i low = _mm256_castsi256_si128(bytes), high = _mm256_extracti128_si256(bytes, 1);
    _mm_storeu_si128((void *)bools, _mm_unpacklo_epi16(low, high));
#endif
#else
    const vreal four[] = {a, b, c, d};
    for (int v = 0; v < 4; v++) ((vbytes *)bools)[v] = __builtin_convertvector(-(vsigned)four[v], vbytes);
#endif
}

#define EACH _Pragma("GCC unroll 16") for (int v = 0; v < TILE; v++)

/* A slot that is a column moves on with the tiles, and has all ones in `moves`. */
typedef struct {
    char *start;
    size_t moves;
} place;

typedef struct {
    const void *handler;
    place x, y, z;
} bound_instruction;

/* Taking a slot as a column or a scalar, and then its v-th vector. */
#define TAKE_C(slot) UNUSED real *slot = (real *)(step->slot.start + (done & step->slot.moves));
#define TAKE_S(slot) UNUSED const vreal slot = splat(*(const real *)step->slot.start);
#define AT_C(slot) load(slot + v * LANES)
#define AT_S(slot) slot

#define OF_PLAIN(X, Y) AT_##X(x)
#define OF_TIMES(X, Y) (AT_##X(x) * AT_##Y(y))
#define OF_PLUS(X, Y) (AT_##X(x) + AT_##Y(y))
#define OF_MINUS(X, Y) (AT_##X(x) - AT_##Y(y))
#define OF_BELOW(X, Y) DO_LT(AT_##X(x), AT_##Y(y))
#define OF_UP_TO(X, Y) DO_LE(AT_##X(x), AT_##Y(y))
#define OF_BOOLS(X, Y) load_bools(step->x.start + done / sizeof(real) + v * LANES)

/* These take the slot z as well. */
#define DO_SELECT(truths, yes) select_lanes(truths, yes, AT_C(z))
#define DO_SELECT_OR_SCALAR(truths, yes) select_lanes(truths, yes, z)
#define DO_MUL_THEN_ADD(x, y) ((x) * (y) + z)
#define DO_MUL_THEN_SUB(x, y) ((x) * (y) - z)

/* Every instruction but SAVE and END, as `F(action, form, X, Y, Z)`, where C is a column and S a scalar. */
#define ON_SLOTS(F, action, Z) F(action, PLAIN, C, C, Z) F(action, PLAIN, S, C, Z)
#define ON_PRODUCTS(F, action, Z) ON_SLOTS(F, action, Z) F(action, TIMES, C, C, Z) F(action, TIMES, C, S, Z)
#define ON_SUMS(F, action, Z)                                                     \
    ON_PRODUCTS(F, action, Z) F(action, PLUS, C, C, Z) F(action, PLUS, C, S, Z)   \
    F(action, MINUS, C, C, Z) F(action, MINUS, C, S, Z) F(action, MINUS, S, C, Z)
#define ON_TESTS(F, action)                                                       \
    F(action, BELOW, C, C, C) F(action, BELOW, C, S, C) F(action, BELOW, S, C, C) \
    F(action, UP_TO, C, C, C) F(action, UP_TO, C, S, C) F(action, UP_TO, S, C, C) F(action, BOOLS, C, C, C)
#define PLAINLY(F, action, Z) F(action, PLAIN, C, C, Z)
#define INSTRUCTIONS(F)                                                                                    \
    ON_SUMS(F, LOAD, C) ON_SUMS(F, ADD, C) ON_SUMS(F, SUB, C) ON_SUMS(F, SUB_FROM, C) ON_SUMS(F, MUL, C)   \
    ON_SUMS(F, DIV, C) ON_SUMS(F, DIV_INTO, C) ON_SUMS(F, SELECT, C) ON_SUMS(F, SELECT_OR_SCALAR, S)       \
    ON_PRODUCTS(F, LT, C) ON_PRODUCTS(F, LE, C) ON_PRODUCTS(F, GT, C) ON_PRODUCTS(F, GE, C)                \
    ON_SLOTS(F, EQ, C) ON_SLOTS(F, NE, C) ON_SLOTS(F, MINIMUM, C) ON_SLOTS(F, MAXIMUM, C)                  \
    ON_TESTS(F, LOAD) ON_TESTS(F, AND) ON_TESTS(F, OR) PLAINLY(F, AND, C) PLAINLY(F, OR, C) PLAINLY(F, XOR, C) \
    PLAINLY(F, MUL_THEN_ADD, S) PLAINLY(F, MUL_THEN_SUB, S) PLAINLY(F, FLOOR, C) PLAINLY(F, CEIL, C)       \
    PLAINLY(F, SQUARE, C) PLAINLY(F, NEG, C) PLAINLY(F, ABS, C) PLAINLY(F, SQRT, C) PLAINLY(F, INVERT, C)

#define ADDRESS(action, form, X, Y, Z) [action][form + X##Y] = &&action##_##form##_##X##Y,
#define HANDLER(action, form, X, Y, Z)                          \
    action##_##form##_##X##Y : {                                \
        TAKE_##X(x) TAKE_##Y(y) TAKE_##Z(z)                     \
        EACH value[v] = DO_##action(value[v], OF_##form(X, Y)); \
        goto *(++step)->handler;                                \
    }

/* For a tile of rows or more. The last tile may overlap the one before it. */
OUT_OF_LINE void run_tiles(const chain *plan, size_t n, char *out, const place *slots) {
    static const void *const handlers[ACTIONS][FORMS] = {
        INSTRUCTIONS(ADDRESS) [SAVE][PLAIN] = &&save, [END][PLAIN] = &&give_reals, [END][BOOLS] = &&give_bools,
    };
    bound_instruction steps[MOST_INSTRUCTIONS];
    for (int k = 0; k < plan->length; k++) {
        const instruction given = plan->instructions[k];
        const void *handler = handlers[given.action][given.form];
        steps[k] = (bound_instruction){handler, slots[given.x], slots[given.y], slots[given.z]};
    }
    const bound_instruction *step = steps;
    const size_t last = (n - TILE_ROWS) * sizeof(real);
    size_t done = 0; /* bytes of each column of reals */
    vreal value[TILE] = {0};
    goto *step->handler;

    INSTRUCTIONS(HANDLER)
save: {
    real *tile = (real *)step->x.start;
    EACH store(tile + v * LANES, value[v]);
    goto *(++step)->handler;
}
#define NEXT_TILE                                                       \
    if (done == last) return;                                           \
    done = last - done < sizeof value ? last : done + sizeof value;     \
    goto *(step = steps)->handler
give_reals: {
    real *tile = (real *)(out + done);
    EACH store(tile + v * LANES, value[v]);
    NEXT_TILE;
}
give_bools: {
    char *tile = out + done / sizeof(real);
    EACH if (v % 4 == 0) store_bools(tile + v * LANES, value[v], value[v + 1], value[v + 2], value[v + 3]);
    NEXT_TILE;
}
}

TV_KERNEL(TV_PASTE(chain, BY_WIDTH(f32, f64))) {
    const chain *plan = params;
    const int all_columns = plan->columns + plan->bool_columns, operands = all_columns + plan->scalars;
    vreal tiles[MOST_SLOTS + 1][TILE];
    place slots[MOST_SLOTS];
    for (int k = 0; k < operands; k++) slots[k] = (place){(char *)in[k], SIZE_MAX};
    for (int k = 0; k < plan->waiting; k++) slots[operands + k] = (place){(char *)tiles[all_columns + k], 0};
    if (n >= TILE_ROWS) {
        run_tiles(plan, n, out, slots);
        return TV_OK;
    }
    for (int k = 0; k < all_columns; k++) {
        EACH tiles[k][v] = splat(0);
        slots[k].start = memcpy(tiles[k], in[k], n * (k < plan->columns ? sizeof(real) : 1));
    }
    run_tiles(plan, TILE_ROWS, (char *)tiles[MOST_SLOTS], slots);
    memcpy(out, tiles[MOST_SLOTS], n * (plan->gives_bools ? 1 : sizeof(real)));
    return TV_OK;
}
