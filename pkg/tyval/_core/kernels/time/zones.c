/* Between an instant and what a zone's clocks show. */
#include "zones.h"

TV_KERNEL(local_ticks) {
    const frame *zone = params;
    const int64_t *instants = in[0];
    int64_t *restrict result = out;
    FOR_UNIT(zone->per_second, for (size_t i = 0; i < n; i++) {
        /* A dead row may lie anywhere. */
        int64_t second = floor_divide(instants[i] < zone->high ? instants[i] : zone->high, PER_SECOND);
        result[i] = (uint64_t)instants[i] + period_at(zone, second)->offset * PER_SECOND;
    })
    return TV_OK;
}

TV_KERNEL(instant_ticks) {
    const frame *zone = params;
    const choices choose = *(const choices *)after_frame(zone);
    const int64_t *locals = in[0], *hints = in[1];
    int64_t *restrict result = out;
    FOR_UNIT(zone->per_second, for (size_t i = 0; i < n; i++) {
        result[i] = 0;
        int failure = IS_LIVE(i) ? instant_of(zone, PER_SECOND, locals[i], hints[i], choose, result + i, context) : TV_OK;
        if (failure) return failure;
    })
    return TV_OK;
}
