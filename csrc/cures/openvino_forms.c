/* Det, which few runtimes have, for the small matrices of geometry. */
#include "cures/formulas.h"

enum { LARGEST_MATRIX = 3 };

/* Expands the rows from `row` on, in the columns that are set in `columns`, along the first. */
static Value *minor_of(Builder *b, Value *items[][LARGEST_MATRIX], int size, int row, int columns) {
    Value *sum = NULL;
    for (int column = 0, place = 0; column < size; column++) {
        if (!(columns >> column & 1))
            continue;
        Value *term = items[row][column];
        if (row + 1 < size)
            term = BUILD(b, Mul, term, minor_of(b, items, size, row + 1, columns & ~(1 << column)));
        sum = !sum ? term : place % 2 ? BUILD(b, Sub, sum, term) : BUILD(b, Add, sum, term);
        place++;
    }
    return sum;
}

static bool expand_determinant(Node *node, const Attempt *attempt) {
    (void)attempt;
    Value *x = node_input(node, 0), *items[LARGEST_MATRIX][LARGEST_MATRIX];
    if (unfit_for_formula(node, 1) || x->type.rank < 2)
        return false;
    int last = x->type.rank - 1, dtype = x->type.dtype;
    int64_t size = fixed_size(x, last);
    if (size < 1 || size > LARGEST_MATRIX || fixed_size(x, last - 1) != size)
        return false;
    Builder b = builder_at(node);
    x = build_cast(&b, x, working_float(dtype));
    for (int row = 0; row < size; row++) {
        Value *line = build_span(&b, x, last - 1, row, row + 1);
        for (int column = 0; column < size; column++)
            items[row][column] = build_span(&b, line, last, column, column + 1);
    }
    Value *result = minor_of(&b, items, (int)size, 0, (1 << size) - 1);
    return replace_node(node,
                        build_cast(&b, build_squeeze(&b, result, INTS(last - 1, last)), dtype));
}

const Cure openvino_forms_cures[] = {
    {OP_Det, "expand-determinant", expand_determinant, 0},
    {0},
};
