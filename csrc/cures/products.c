/* Gemm and MatMul, as each other and with other ranks. */
#include <math.h>

#include "cures/cures.h"
#include "lower/coordinates.h"

enum { LONGEST_BIAS = 1 << 20 };

/* Gemm's operands, with alpha and beta multiplied in as far as that can be done beforehand. */
typedef struct Terms {
    Value *left, *right, *addend;
    double factor; /* for the product */
} Terms;

static bool is_factor_for(double number, int dtype) {
    return dtype_is_float(dtype) || number == floor(number);
}

static Value *flipped_if(Builder *b, Value *matrix, bool flips) {
    return flips ? build_transpose(b, matrix, INTS(1, 0)) : matrix;
}

static bool read_terms(Builder *b, const Node *node, bool right_is_transposed, Terms *terms) {
    double alpha = node_float(node, "alpha", 1), beta = node_float(node, "beta", 1);
    int dtype = in_type(node, 0)->dtype;
    if (unfit_for_formula(node, 0) || !type_has_rank(&node->outputs[0]->type, 2) ||
        !is_factor_for(alpha, dtype) || !is_factor_for(beta, dtype))
        return false;
    bool flips_right = (node_int(node, "transB", 0) != 0) != right_is_transposed;
    *terms = (Terms){flipped_if(b, node_input(node, 0), node_int(node, "transA", 0)),
                     flipped_if(b, node_input(node, 1), flips_right), NULL, alpha};
    /* A factor that shrinks goes first and one that grows goes last, so nothing new overflows. */
    if (fabs(alpha) < 1) {
        terms->right = times_number(b, terms->right, alpha);
        terms->factor = 1;
    }
    if (node_input(node, 2) && beta != 0)
        terms->addend = times_number(b, node_input(node, 2), beta);
    return true;
}

static bool replace_by_sum(Builder *b, Node *node, Value *product, const Terms *terms) {
    product = times_number(b, product, terms->factor);
    return replace_node(node, terms->addend ? BUILD(b, Add, product, terms->addend) : product);
}

/* The addend as one number for each column, or NULL if it may differ between rows. */
static Value *as_bias(Builder *b, Value *addend, int64_t columns) {
    const Type *type = &addend->type;
    if (!type->dims || type->rank > 2 || (type->rank == 2 && !dim_is(type->dims[0], 1)))
        return NULL;
    Value *bias = type->rank == 1 ? addend : build_reshape(b, addend, INTS(-1));
    if (fixed_size(bias, 0) == columns)
        return bias;
    return BUILD(b, Add, bias, repeated(b, type->dtype, (int)columns, 0));
}

/* The form of a fully connected layer. Odd variants leave the weight untransposed, and the last two
 * add the bias afterwards. */
static bool to_plain_gemm(Node *node, const Attempt *attempt) {
    Builder b = dialect_at(node);
    Terms terms;
    bool transposes = attempt->variant % 2 == 0;
    int64_t columns = fixed_size(node->outputs[0], 1);
    if (!read_terms(&b, node, transposes, &terms))
        return false;
    Value *bias = NULL;
    if (attempt->variant < 2 && columns > 0 && columns <= LONGEST_BIAS) {
        bias = terms.addend && terms.factor == 1 ? as_bias(&b, terms.addend, columns) : NULL;
        if (bias)
            terms.addend = NULL;
        else
            bias = repeated(&b, in_type(node, 0)->dtype, (int)columns, 0);
    }
    Attrs attrs = ATTRS(transposes ? attr_int(b.ir, "transB", 1) : NULL);
    Builder own = builder_at(node);
    if (!bias && own.opset < 11)
        return false;
    Value *product = BUILD_WITH(&own, Gemm, attrs, terms.left, terms.right, bias);
    /* Another Gemm that the target refuses is no progress. */
    return effect_on(attempt->target, product->producer) < effect_on(attempt->target, node) &&
           replace_by_sum(&b, node, product, &terms);
}

static bool gemm_to_matmul(Node *node, const Attempt *attempt) {
    (void)attempt;
    Builder b = dialect_at(node);
    Terms terms;
    return read_terms(&b, node, false, &terms) &&
           replace_by_sum(&b, node, BUILD(&b, MatMul, terms.left, terms.right), &terms);
}

/* MatMul's operands, each of rank 2 or more. */
typedef struct Factors {
    Builder b;
    Value *left, *right;
    int rank; /* of their product */
} Factors;

static bool read_factors(Node *node, Factors *f) {
    Value *left = node_input(node, 0), *right = node_input(node, 1);
    if (!left || !right || unfit_for_formula(node, 2) || in_rank(node, 0) < 1 ||
        in_rank(node, 1) < 1 || max_int(in_rank(node, 0), in_rank(node, 1)) >= MAX_RANK)
        return false;
    *f = (Factors){dialect_at(node), left, right, 0};
    if (in_rank(node, 0) == 1)
        f->left = build_unsqueeze(&f->b, f->left, INTS(0));
    if (in_rank(node, 1) == 1)
        f->right = build_unsqueeze(&f->b, f->right, INTS(1));
    f->rank = (int)max_int(max_int(in_rank(node, 0), in_rank(node, 1)), 2);
    return true;
}

static bool replace_by_product(Node *node, Factors *f, Value *product) {
    if (in_rank(node, 1) == 1)
        product = build_squeeze(&f->b, product, INTS(f->rank - 1));
    if (in_rank(node, 0) == 1)
        product = build_squeeze(&f->b, product, INTS(f->rank - 2));
    return replace_node(node, product);
}

static Value *with_rank(Builder *b, Value *x, int rank) {
    int missing = rank - x->type.rank;
    return missing > 0 ? build_unsqueeze(b, x, axes_between(b, 0, missing)) : x;
}

/* Variant 0 makes matrices of vectors; the others bring both sides to one rank, at least 2 to 4. */
static bool raise_ranks(Node *node, const Attempt *attempt) {
    Factors f;
    if (!read_factors(node, &f))
        return false;
    int rank = attempt->variant ? (int)max_int(f.rank, attempt->variant + 1) : 0;
    Value *left = with_rank(&f.b, f.left, rank), *right = with_rank(&f.b, f.right, rank);
    if (left == node_input(node, 0) && right == node_input(node, 1))
        return false;
    Value *y = BUILD(&f.b, MatMul, left, right);
    if (rank > f.rank)
        y = build_squeeze(&f.b, y, axes_between(&f.b, 0, rank - f.rank));
    return replace_by_product(node, &f, y);
}

/* Gives `y`, which has the product's elements in order, the batch axes of the left side. */
static Value *with_batch_axes(Factors *f, Value *y) {
    Value *sizes[MAX_RANK];
    for (int axis = 0; axis < f->rank; axis++)
        sizes[axis] =
            axis < f->rank - 1 ? build_size(&f->b, f->left, axis) : build_size(&f->b, f->right, -1);
    return regroup(&f->b, y, 0, (Values){sizes, f->rank});
}

/* Both have the same rank. */
static Value *broadcast_batch(Builder *b, Value *x, Value *other) {
    int rank = x->type.rank;
    Value *sizes[MAX_RANK];
    bool grows = false;
    for (int axis = 0; axis < rank; axis++) {
        Dim own = x->type.dims[axis], wanted = other->type.dims[axis];
        bool may_grow = axis < rank - 2 && !dim_equal(own, wanted) && !dim_is(wanted, 1) &&
                        (dim_is(own, 1) || !dim_is_constant(own));
        sizes[axis] = may_grow ? build_size(b, other, axis) : count_of(b, 1);
        grows |= may_grow;
    }
    return grows ? BUILD(b, Expand, x, build_concat(b, (Values){sizes, rank}, 0)) : x;
}

static Value *as_stack(Builder *b, Value *x) {
    int rank = x->type.rank;
    return regroup(
        b, x, 0,
        VALUES(count_along(b, x, 0, rank - 2), build_size(b, x, -2), build_size(b, x, -1)));
}

/* Variant 1 also merges the batch axes into one. */
static bool match_batches(Node *node, const Attempt *attempt) {
    Factors f;
    if (!read_factors(node, &f) || f.rank < 3 + attempt->variant)
        return false;
    Builder *b = &f.b;
    Value *left = with_rank(b, f.left, f.rank), *right = with_rank(b, f.right, f.rank);
    f.left = broadcast_batch(b, left, right);
    f.right = broadcast_batch(b, right, left);
    if (!attempt->variant)
        return (f.left != left || f.right != right) &&
               replace_by_product(node, &f, BUILD(b, MatMul, f.left, f.right));
    if (!type_has_rank(&f.left->type, f.rank) || !type_has_rank(&f.right->type, f.rank))
        return false;
    Value *stack = as_stack(b, f.left);
    Value *y = BUILD(b, MatMul, stack, as_stack(b, f.right));
    return replace_by_product(node, &f, with_batch_axes(&f, y));
}

/* Against a single matrix, batch axes are only more rows. */
static bool multiply_rows(Node *node, Op op) {
    Factors f;
    if (!read_factors(node, &f) || f.right->type.rank != 2 || (op == OP_MatMul && f.rank == 2))
        return false;
    Builder *b = &f.b;
    Value *y = f.rank > 2 ? build_matrix(b, f.left, f.rank - 1) : f.left;
    if (op == OP_Conv) {
        if (!dtype_is_float(y->type.dtype) || fixed_size(f.right, 0) < 1 ||
            fixed_size(f.right, 1) < 1)
            return false;
        Value *weight = with_trailing_axes(b, flipped_if(b, f.right, true), 2, 2);
        Attrs attrs = ATTRS(attr_ints(b->ir, "kernel_shape", INTS(1, 1)));
        y = BUILD_WITH(b, Conv, attrs, with_trailing_axes(b, y, 2, 2), weight);
        y = f.rank > 2 ? y : build_squeeze(b, y, INTS(2, 3));
    } else {
        y = build_value(b, op, VALUES(y, f.right), NO_ATTRS);
    }
    return replace_by_product(node, &f, f.rank > 2 ? with_batch_axes(&f, y) : y);
}

static bool flatten_batches(Node *node, const Attempt *attempt) {
    (void)attempt;
    return multiply_rows(node, OP_MatMul);
}

static bool matmul_to_gemm(Node *node, const Attempt *attempt) {
    (void)attempt;
    return dtype_is_float(in_type(node, 0)->dtype) && multiply_rows(node, OP_Gemm);
}

static bool matmul_to_conv(Node *node, const Attempt *attempt) {
    (void)attempt;
    return multiply_rows(node, OP_Conv);
}

/* All the products exist at once, so floats take this way only if one side is a vector. */
static bool matmul_to_sum(Node *node, const Attempt *attempt) {
    (void)attempt;
    Factors f;
    if (!read_factors(node, &f))
        return false;
    Builder *b = &f.b;
    int dtype = f.left->type.dtype;
    if (dtype_is_float(dtype) && fixed_size(f.left, -2) != 1 && fixed_size(f.right, -1) != 1)
        return false;
    int working = dtype_is_float(dtype) ? working_float(dtype) : working_integer(dtype);
    Value *rows = build_unsqueeze(b, build_cast(b, f.left, working), INTS(f.left->type.rank));
    Value *columns =
        build_unsqueeze(b, build_cast(b, f.right, working), INTS(f.right->type.rank - 2));
    Value *y = build_reduce(b, OP_ReduceSum, BUILD(b, Mul, rows, columns), INTS(f.rank - 1), false);
    return replace_by_product(node, &f, build_cast(b, y, dtype));
}

const Cure products_cures[] = {
    {OP_Gemm, "plain-gemm", to_plain_gemm, 4},
    {OP_Gemm, "gemm-to-matmul", gemm_to_matmul, 0},
    {OP_MatMul, "matmul-raise-rank", raise_ranks, 4},
    {OP_MatMul, "matmul-flatten-batches", flatten_batches, 0},
    {OP_MatMul, "matmul-match-batches", match_batches, 2},
    {OP_MatMul, "matmul-to-gemm", matmul_to_gemm, 0},
    {OP_MatMul, "matmul-to-conv", matmul_to_conv, 0},
    {OP_MatMul, "matmul-to-sum", matmul_to_sum, 0},
    {0},
};
