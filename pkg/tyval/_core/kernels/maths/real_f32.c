/* The real maths kernels for f32. */
#define REAL_BITS 32
#include "real_kernels.h"
