/* Einsum as a chain of matrix products, each of the pair of operands with the smallest result. */
#include "lower/formula.h"
#include "ops/einsum.h"

enum { MAX_OPERANDS = 64 };

typedef struct Operand {
    Value *value;
    Labels labels;
} Operand;

typedef struct Contraction {
    Builder *b;
    Operand *operands;
    int count;
    Labels output;
} Contraction;

static void push(Labels *labels, int label) {
    if (labels->count < LABEL_COUNT)
        labels->items[labels->count++] = (unsigned char)label;
}

static int axis_of(const Labels *labels, int label) {
    const unsigned char *found = memchr(labels->items, label, (size_t)labels->count);
    return found ? (int)(found - labels->items) : -1;
}

static Labels joined(Labels first, const Labels *second) {
    for (int i = 0; i < second->count; i++)
        push(&first, second->items[i]);
    return first;
}

/* Whether the output, or an operand other than those two, has the label. */
static bool is_needed(const Contraction *c, int label, int first, int second) {
    for (int i = 0; i < c->count; i++)
        if (i != first && i != second && axis_of(&c->operands[i].labels, label) >= 0)
            return true;
    return axis_of(&c->output, label) >= 0;
}

static Dim dim_at(const Operand *x, int label) {
    return type_has_rank(&x->value->type, x->labels.count)
               ? x->value->type.dims[axis_of(&x->labels, label)]
               : NULL;
}

static Value *size_at(Builder *b, const Operand *x, int label) {
    return build_size(b, x->value, axis_of(&x->labels, label));
}

/* Orders the axes as `wanted`, with size 1 for labels that the operand lacks. Broadcasting supplies
 * such axes among the first `optional`, if they lead. */
static Value *arrange(Builder *b, const Operand *x, const Labels *wanted, int optional) {
    int64_t order[LABEL_COUNT], added[LABEL_COUNT];
    int rank = 0, added_count = 0;
    for (int i = 0; i < wanted->count; i++) {
        int axis = axis_of(&x->labels, wanted->items[i]);
        if (axis >= 0) {
            order[rank++] = axis;
        } else if (rank || i >= optional) {
            added[added_count] = rank + added_count;
            added_count++;
        }
    }
    Value *y = reorder_axes(b, x->value, (Ints){order, rank});
    return added_count ? build_unsqueeze(b, y, (Ints){added, added_count}) : y;
}

static void take_diagonal(Builder *b, Operand *x, int first, int second) {
    int64_t order[LABEL_COUNT];
    Labels rest = {0};
    for (int axis = 0; axis < x->labels.count; axis++)
        if (axis != first && axis != second) {
            order[rest.count] = axis;
            push(&rest, x->labels.items[axis]);
        }
    int kept = rest.count;
    order[kept] = first;
    order[kept + 1] = second;
    Value *size = build_size(b, x->value, first);
    Value *y = reorder_axes(b, x->value, (Ints){order, kept + 2});
    y = regroup(b, y, kept, VALUES(count_product(b, size, size)));
    Value *stride = plus_number(b, size, 1);
    push(&rest, x->labels.items[second]);
    *x = (Operand){build_gather(b, y, BUILD(b, Mul, positions_below(b, size), stride), kept), rest};
}

static bool take_diagonals(Builder *b, Operand *x) {
    for (int axis = 0; axis < x->labels.count; axis++) {
        int first = axis_of(&x->labels, x->labels.items[axis]);
        if (first == axis)
            continue;
        int64_t rows = fixed_size(x->value, first), columns = fixed_size(x->value, axis);
        if (rows >= 0 && columns >= 0 && rows != columns)
            return false;
        take_diagonal(b, x, first, axis);
        axis = 0;
    }
    return true;
}

static void sum_private_axes(Contraction *c, int index) {
    Operand *x = &c->operands[index];
    int64_t axes[LABEL_COUNT];
    int count = 0;
    Labels rest = {0};
    for (int axis = 0; axis < x->labels.count; axis++) {
        if (is_needed(c, x->labels.items[axis], index, index))
            push(&rest, x->labels.items[axis]);
        else
            axes[count++] = axis;
    }
    if (count)
        *x =
            (Operand){build_reduce(c->b, OP_ReduceSum, x->value, (Ints){axes, count}, false), rest};
}

/* MatMul does not broadcast the axis that it sums over. */
static void stretch_to(Builder *b, Operand *x, const Operand *other, int label) {
    Dim size = dim_at(x, label), wanted = dim_at(other, label);
    if (dim_equal(size, wanted) || dim_is(wanted, 1) || (dim_is_constant(size) && !dim_is(size, 1)))
        return;
    Value *shape[LABEL_COUNT];
    int rank = x->labels.count - axis_of(&x->labels, label);
    for (int i = 0; i < rank; i++)
        shape[i] = i ? count_of(b, 1) : size_at(b, other, label);
    x->value = BUILD(b, Expand, x->value, build_concat(b, (Values){shape, rank}, 0));
}

/* The labels that only `x` has. The last of them, and those of fixed size just before it, become
 * one side of its matrix; any others are added to `batch`. */
static Labels matrix_side(const Operand *x, const Operand *other, Labels *batch) {
    Labels own = {0}, side = {0};
    for (int i = 0; i < x->labels.count; i++)
        if (axis_of(&other->labels, x->labels.items[i]) < 0)
            push(&own, x->labels.items[i]);
    int first = own.count - 1;
    while (first > 0 && dim_is_constant(dim_at(x, own.items[first])) &&
           dim_is_constant(dim_at(x, own.items[first - 1])))
        first--;
    for (int i = 0; i < own.count; i++)
        push(i < first ? batch : &side, own.items[i]);
    return side;
}

static Value *size_over(Builder *b, const Operand *x, const Labels *labels) {
    Value *count = count_of(b, 1);
    for (int i = 0; i < labels->count; i++)
        count = count_product(b, count, size_at(b, x, labels->items[i]));
    return count;
}

static Value *as_matrices(Builder *b, const Operand *x, const Labels *batch, const Labels *rows,
                          const Labels *columns) {
    Labels order = joined(joined(*batch, rows), columns);
    Value *y = arrange(b, x, &order, batch->count);
    int kept = batch->count;
    for (int i = 0; i < batch->count && axis_of(&x->labels, batch->items[i]) < 0; i++)
        kept--;
    if (rows->count <= 1 && columns->count <= 1)
        return rows->count && columns->count ? y : build_unsqueeze(b, y, INTS(kept + rows->count));
    Value *width = size_over(b, x, columns);
    return rows->count == 1 ? regroup(b, y, kept + 1, VALUES(width))
                            : regroup(b, y, kept, VALUES(size_over(b, x, rows), width));
}

static Operand multiply_matrices(Builder *b, Operand *x, Operand *y, Labels batch,
                                 const Labels *summed) {
    for (int i = 0; i < summed->count; i++) {
        stretch_to(b, x, y, summed->items[i]);
        stretch_to(b, y, x, summed->items[i]);
    }
    Labels rows = matrix_side(x, y, &batch), columns = matrix_side(y, x, &batch);
    Value *left = as_matrices(b, x, &batch, &rows, summed);
    Value *product = BUILD(b, MatMul, left, as_matrices(b, y, &batch, summed, &columns));
    Labels result = joined(joined(batch, &rows), &columns);
    if (rows.count > 1 || columns.count > 1) {
        Value *sizes[LABEL_COUNT];
        int kept = batch.count + (rows.count == 1);
        int count = 0;
        for (int i = 0; rows.count > 1 && i < rows.count; i++)
            sizes[count++] = size_at(b, x, rows.items[i]);
        for (int i = 0; i < columns.count; i++)
            sizes[count++] = size_at(b, y, columns.items[i]);
        return (Operand){regroup(b, product, kept, (Values){sizes, count}), result};
    }
    if (!columns.count)
        product = build_squeeze(b, product, INTS(batch.count + 1));
    return (Operand){rows.count ? product : build_squeeze(b, product, INTS(batch.count)), result};
}

static Operand multiply(Contraction *c, int first, int second) {
    Operand *x = &c->operands[first], *y = &c->operands[second];
    Labels batch = {0}, summed = {0}, all = x->labels;
    for (int i = 0; i < x->labels.count; i++) {
        int label = x->labels.items[i];
        if (axis_of(&y->labels, label) >= 0)
            push(is_needed(c, label, first, second) ? &batch : &summed, label);
    }
    if (summed.count)
        return multiply_matrices(c->b, x, y, batch, &summed);
    for (int i = 0; i < y->labels.count; i++)
        if (axis_of(&all, y->labels.items[i]) < 0)
            push(&all, y->labels.items[i]);
    Value *left = arrange(c->b, x, &all, all.count);
    return (Operand){BUILD(c->b, Mul, left, arrange(c->b, y, &all, all.count)), all};
}

static double product_size(const Contraction *c, int first, int second) {
    enum { TYPICAL_SIZE = 256 }; /* stands in for a dynamic one */
    double total = 1;
    for (int side = 0; side < 2; side++) {
        const Operand *x = &c->operands[side ? second : first];
        for (int axis = 0; axis < x->labels.count; axis++) {
            int label = x->labels.items[axis];
            int64_t size = fixed_size(x->value, axis);
            bool is_counted = side && axis_of(&c->operands[first].labels, label) >= 0;
            if (!is_counted && is_needed(c, label, first, second))
                total *= size < 0 ? TYPICAL_SIZE : (double)size;
        }
    }
    return total;
}

static void contract_cheapest_pair(Contraction *c) {
    int first = 0, second = 1;
    double smallest = product_size(c, first, second);
    for (int i = 0; i < c->count; i++)
        for (int j = i + 1; j < c->count; j++) {
            double size = product_size(c, i, j);
            if (size < smallest) {
                smallest = size;
                first = i;
                second = j;
            }
        }
    c->operands[first] = multiply(c, first, second);
    c->operands[second] = c->operands[--c->count];
}

static const char *decompose(Node *node, Goal goal) {
    (void)goal;
    const char *problem = unfit_for_formula(node, node->input_count);
    if (problem)
        return problem;
    if (node->input_count > MAX_OPERANDS)
        return REASON(node, "it has more than %d operands", MAX_OPERANDS);
    const Equation *equation = parse_equation(node);
    if (!equation)
        return node->fault_message;
    Builder b = dialect_at(node);
    Contraction c = {&b, NEW_ARRAY(b.ir->space.scratch, Operand, node->input_count),
                     node->input_count, equation->output};
    int dtype = in_type(node, 0)->dtype;
    for (int i = 0; i < c.count; i++)
        c.operands[i].labels = equation->inputs[i];
    for (int i = 0; i < c.count; i++) {
        c.operands[i].value = build_cast(&b, node_input(node, i), working_integer(dtype));
        if (!take_diagonals(&b, &c.operands[i]))
            return "it takes the diagonal of axes that differ in size";
        sum_private_axes(&c, i);
    }
    while (c.count > 1)
        contract_cheapest_pair(&c);
    Value *y = arrange(&b, &c.operands[0], &c.output, 0);
    return replace_outputs(node, VALUES(build_cast(&b, y, dtype)));
}

const Lowering contraction_lowerings[] = {
    {OP_Einsum, 12, decompose, NULL, 9, "ranks must be known"},
    {0},
};
