#define REAL_BITS 64

#include "chain.h"
