/* The parameters of the kernel `pick_entries`, which gives each row the item of a table that its code names. */
#ifndef TYVAL_ENTRIES_H
#define TYVAL_ENTRIES_H

#include <stdint.h>

enum { TV_FEWEST_ITEMS = 256 }; /* a table has room for at least this many */

typedef struct {
    char *items;
    int64_t last; /* a higher code reads this item */
    int64_t lone; /* among bools, the one code whose item differs from the last; or else -1 */
    int item_size, code_size;
    int gives_bits; /* the items are bools, and the rows get them packed */
} tv_entry_table;

#endif
