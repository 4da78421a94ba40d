/* A datetime type as kernels see it: its unit, its range, and its zone's table. `time/zones.py` lays it out. */
#ifndef TYVAL_ZONES_H
#define TYVAL_ZONES_H

#include "calendar.h"

/* A stretch of time with one offset. The first starts before, and a last one after, any second. */
typedef struct {
    int64_t start;
    int32_t offset;
    char name[12];
} period;

enum { BUCKET_BITS = 22, MOST_OFFSET = SECONDS_IN_DAY };

typedef struct {
    int64_t per_second, low, high, is_zoned;
    int64_t first, last; /* the seconds that the buckets cover */
    int64_t cycle;       /* past `last`, the table repeats after so many seconds; or 0, if nothing changes there */
    int64_t periods, size;
    period period[]; /* then a `uint16_t` for each bucket: the period at its start */
} frame;

/* A kernel's further parameters. */
TV_INLINE const void *after_frame(const frame *zone) { return (const char *)zone + zone->size; }

/* What to take from a second to bring it into the table. */
TV_INLINE int64_t cycles_before(const frame *zone, int64_t second) {
    const int64_t cycle = (int64_t)DAYS_IN_400_YEARS * SECONDS_IN_DAY;
    return second <= zone->last || !zone->cycle ? 0 : ((second - zone->last) / cycle + 1) * cycle;
}

TV_INLINE const period *period_in_table(const frame *zone, int64_t second) {
    const uint16_t *buckets = (const uint16_t *)(zone->period + zone->periods);
    if (second < zone->first) return zone->period;
    second = second < zone->last ? second : zone->last;
    const period *found = zone->period + buckets[(second - zone->first) >> BUCKET_BITS];
    while (found[1].start <= second) found++;
    return found;
}

TV_INLINE const period *period_at(const frame *zone, int64_t second) {
    return period_in_table(zone, second - cycles_before(zone, second));
}

/* For a local time that the clocks show twice, and for one that they skip. As in `time/zones.py`. */
enum { RAISE, EARLIEST, LATEST, NOT_AFTER_HINT };
enum { FORWARD = 1, SHIFT };

typedef struct {
    int64_t ambiguous, missing, has_hint;
} choices;

/* The instant at which the clocks show `local`. The instant `hint` is no error, if they show it then. */
TV_INLINE int instant_of(
    const frame *zone, int64_t per_second, int64_t local, int64_t hint, choices choose, int64_t *result, tv_context *context
) {
    int64_t second = floor_divide(local, per_second), skipped = cycles_before(zone, second);
    second -= skipped;
    const period *early = period_in_table(zone, second - MOST_OFFSET);
    while (second - early->offset >= early[1].start) early++;
    __int128 instant = local - (__int128)early->offset * per_second;
    if (second - early->offset < early->start) {
        if (choose.missing == RAISE) return refuse(context, "the zone's clocks skip that time");
        instant = choose.missing == FORWARD ? (__int128)(early->start + skipped) * per_second
                                            : local - (__int128)early[-1].offset * per_second;
    } else if (second - early[1].offset >= early[1].start) {
        __int128 later = local - (__int128)early[1].offset * per_second;
        if (choose.has_hint && (hint == instant || hint == later)) instant = hint;
        else if (choose.ambiguous == RAISE) return refuse(context, "the zone's clocks show that time twice");
        else if (choose.ambiguous == LATEST || (choose.ambiguous == NOT_AFTER_HINT && later <= hint)) instant = later;
    }
    if (instant < zone->low || instant > zone->high) return TV_FAIL_RANGE;
    *result = (int64_t)instant;
    return TV_OK;
}

#endif
