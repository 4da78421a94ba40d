/* The vector casts from f64. */
#define LANE_BITS 64
#include "to_float.h"
#include "to_float_shortcut.h"
#include "to_integer.h"
#include "to_integer_shortcut.h"

tv_kernel f64_thorough_kernel(const tv_cast_spec *spec) {
    return is_integer(&spec->target) ? thorough_to_integer(spec) : thorough_to_float(spec);
}

tv_kernel f64_shortcut_kernel(const tv_cast_spec *spec) {
    return is_integer(&spec->target) ? integer_shortcut(spec) : float_shortcut(spec);
}
