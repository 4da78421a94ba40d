/* What the generated block loops need. */
#include "registers.h"
#include "shortcuts.h"

#if defined(__clang__)
#define TV_NO_OVERLAP "clang loop unroll(disable)"
#else
#define TV_NO_OVERLAP "GCC ivdep"
#endif
