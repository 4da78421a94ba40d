/* What the generated block loops need. */
#include "numbers/divisors.h"
#include "numbers/registers.h"
#include "numbers/shortcuts.h"

#if defined(__clang__)
#define TV_NO_OVERLAP "clang loop unroll(disable)"
#else
#define TV_NO_OVERLAP "GCC ivdep"
#endif
