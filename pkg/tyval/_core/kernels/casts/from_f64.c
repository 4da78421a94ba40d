/* The vector casts from f64. */
#define LANE_BITS 64
#include "to_float.h"
#include "to_integer.h"
