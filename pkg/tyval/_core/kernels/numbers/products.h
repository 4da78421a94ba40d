/* One piece of a matrix product whose totals grow in index order. */
#ifndef TYVAL_PRODUCTS_H
#define TYVAL_PRODUCTS_H

#include <stddef.h>

enum { TV_PIECE_ROWS = 96, TV_PIECE_COLUMNS = 256, TV_PIECE_DEPTH = 128 };

/* The `params` of a product kernel, which adds n <= TV_PIECE_DEPTH terms of in[0] @ in[1] to `out`.
 * Strides are in bytes, and the rows of `out` are contiguous. */
typedef struct {
    ptrdiff_t rows, columns;
    ptrdiff_t left_row, left_term, right_term, right_column, out_row;
} tv_piece;

#endif
