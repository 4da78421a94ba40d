/* One piece of a matrix product whose totals grow in index order. */
#ifndef TYVAL_PRODUCTS_H
#define TYVAL_PRODUCTS_H

#include <stddef.h>

enum { TV_PIECE_ROWS = 96, TV_PIECE_COLUMNS = 256, TV_PIECE_DEPTH = 128 };
enum { TV_BYTE_PIECE_ROWS = 384, TV_BYTE_PIECE_DEPTH = 4 * TV_PIECE_DEPTH };

/* The `params` of a product kernel, which adds n terms of in[0] @ in[1] to `out`: at most a piece's depth.
 * Strides are in bytes, and the rows of `out` are contiguous.
 * A kernel for bytes needs the rows of in[0] contiguous too, and reads nothing of `out` if these are its first terms. */
typedef struct {
    ptrdiff_t rows, columns;
    ptrdiff_t left_row, left_term, right_term, right_column, out_row;
    int is_first;
} tv_piece;

#endif
