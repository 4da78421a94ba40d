#define REAL_BITS 32

#include "chain.h"
