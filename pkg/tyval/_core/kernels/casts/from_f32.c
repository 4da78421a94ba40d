/* The vector casts from f32. */
#define LANE_BITS 32
#include "to_float.h"
#include "to_integer.h"
