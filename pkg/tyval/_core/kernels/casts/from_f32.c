/* The vector casts from f32. */
#define LANE_BITS 32
#include "threshold_shortcut.h"
#include "to_float.h"
#include "to_integer.h"
#include "to_integer_shortcut.h"

tv_kernel f32_thorough_kernel(const tv_cast_spec *spec) {
    return is_integer(&spec->target) ? thorough_to_integer(spec) : thorough_to_float(spec);
}

tv_kernel f32_shortcut_kernel(const tv_cast_spec *spec) {
    if (is_integer(&spec->target)) return integer_shortcut(spec);
    tv_kernel kernel = float_shortcut(spec);
    return kernel ? kernel : threshold_shortcut(spec);
}
