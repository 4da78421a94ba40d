/* The real maths kernels for f64. */
#define REAL_BITS 64
#include "real_kernels.h"
