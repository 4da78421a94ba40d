/* A format, as `time/formats.py` compiles it. */
#ifndef TYVAL_TIME_FORMATS_H
#define TYVAL_TIME_FORMATS_H

#include "digits.h"
#include "zones.h"

/* A directive's letter and its padding; or LITERAL and a byte. */
typedef struct {
    char letter, byte;
} step;

enum { LITERAL = '=', ISO_FRACTION = '.', ISO_OFFSET = ':', SPACES = ' ' };

/* It follows a frame. The first `head` bytes are the same in every row, but for numbers at the places in `slots`. */
typedef struct {
    int32_t longest, head, slots, steps, first_after_head;
    step step[]; /* then the slots, each a letter and a place; then the head's bytes */
} format;

TV_INLINE const step *slots_of(const format *form) { return form->step + form->steps; }
TV_INLINE const char *head_of(const format *form) { return (const char *)(slots_of(form) + form->slots); }

static const char MONTHS[12][10] = {
    "January", "February", "March", "April", "May", "June", "July", "August", "September", "October", "November", "December",
};
static const char WEEKDAYS[7][10] = {"Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"};

#endif
