/* Arithmetic on f16x8 registers: widen the lanes, compute in f32, and round back, with the ordinary kernels. */
#include "routine.h"

enum { WORDS = 64, LANES = WORDS * 8 };

/* `params` holds three routines: f16 to f32, the f32 operation, and f32 to f16. None of them can fail. */
static TV_KERNEL(through_f32) {
    const tv_routine *widen = params, *operate = widen + 1, *narrow = widen + 2;
    float x[LANES], y[LANES], result[LANES];
    for (size_t done = 0; done < n; done += WORDS) {
        size_t lanes = 8 * (n - done < WORDS ? n - done : WORDS);
        const void *left = (const char *)in[0] + 16 * done, *right = (const char *)in[1] + 16 * done;
        const void *operands[] = {x, y}, *wide = result;
        widen->kernel(lanes, x, &left, NULL, widen->params, context);
        widen->kernel(lanes, y, &right, NULL, widen->params, context);
        operate->kernel(lanes, result, operands, NULL, operate->params, context);
        narrow->kernel(lanes, (char *)out + 16 * done, &wide, NULL, narrow->params, context);
    }
    return TV_OK;
}

TV_KERNEL(add_f16x8) { return TV_AT_LEVEL(through_f32)(n, out, in, live, params, context); }
TV_KERNEL(sub_f16x8) { return TV_AT_LEVEL(through_f32)(n, out, in, live, params, context); }
TV_KERNEL(mul_f16x8) { return TV_AT_LEVEL(through_f32)(n, out, in, live, params, context); }
