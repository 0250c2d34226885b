/* Quantized operators, with the same integers as a result. lower/quantization.c has the plain
 * arithmetic of QuantizeLinear, DequantizeLinear and DynamicQuantizeLinear. */
#include <math.h>

#include "cures/formulas.h"
#include "passes/passes.h"

enum { SCALE = 1, ZERO_POINT = 2 };

static bool is_byte(int dtype) {
    return dtype == DT_INT8 || dtype == DT_UINT8;
}

static const Tensor *loaded_constant(const Value *value) {
    if (!value || !value->constant || !tensor_is_loadable(value->constant))
        return NULL;
    return tensor_load(value->graph->ir->space, value->constant);
}

/* QuantizeLinear and DequantizeLinear */

/* Omits a zero point that is the default, or writes it out. */
static bool respell_zero_point(Node *node, const Attempt *attempt) {
    Obstacles before = obstacles_to_spelling(node, attempt);
    bool quantizes = node->op == OP_QuantizeLinear;
    int stored = quantizes ? node->outputs[0]->type.dtype : in_type(node, 0)->dtype;
    const Value *zero_point = node_input(node, ZERO_POINT);
    if (!before.count || !is_byte(stored))
        return false;
    if (zero_point) {
        if (!value_is_all(zero_point, 0) || (quantizes && stored != DT_UINT8))
            return false;
        node_set_input_count(node, ZERO_POINT);
    } else {
        Builder b = dialect_at(node);
        Value *shape = folded(&b, BUILD(&b, Shape, node_input(node, SCALE)));
        node_set_input(node, ZERO_POINT,
                       folded(&b, BUILD(&b, Expand, build_scalar(&b, stored, 0), shape)));
    }
    return sheds_obstacle(node, attempt, before);
}

/* A constant input in the other 8-bit type, 128 higher or lower. NULL if it is no constant. */
static Value *build_shifted(Builder *b, const Node *node, int index) {
    const Tensor *given = loaded_constant(node_input(node, index));
    if (!given || !is_byte(given->dtype) || !afford(b->ir, given->count - bytes_freed(node, index)))
        return NULL;
    bool is_signed = given->dtype == DT_INT8;
    Tensor *shifted =
        tensor_new(b->ir->space.scratch, is_signed ? DT_UINT8 : DT_INT8, given->rank, given->dims);
    for (int64_t i = 0; i < given->count; i++)
        tensor_set_int(shifted, i, tensor_int(given, i) + (is_signed ? 128 : -128));
    return build_constant(b, shifted);
}

static Value *build_shifted_quantizer(Builder *b, const Node *quantizer) {
    Value *zero_point = build_shifted(b, quantizer, ZERO_POINT);
    if (!zero_point || node_int(quantizer, "output_dtype", 0))
        return NULL;
    Builder same = {b->ir, b->before, quantizer->opset};
    return BUILD_WITH(&same, QuantizeLinear, attrs_of(quantizer), node_input(quantizer, 0),
                      node_input(quantizer, SCALE), zero_point);
}

/* This and `fake_quantize` leave the QuantizeLinear before the node unused. */
static bool shift_zero_point(Node *node, const Attempt *attempt) {
    Obstacles before = obstacles_to_spelling(node, attempt);
    Builder b = builder_at(node);
    Value *zero_point = before.count ? build_shifted(&b, node, ZERO_POINT) : NULL;
    if (!zero_point)
        return false;
    const Node *quantizer = value_made_by(node_input(node, 0), OP_QuantizeLinear);
    Value *x = quantizer ? build_shifted_quantizer(&b, quantizer) : build_shifted(&b, node, 0);
    if (!x)
        return false;
    node_set_input(node, 0, x);
    node_set_input(node, ZERO_POINT, zero_point);
    return sheds_obstacle(node, attempt, before);
}

static bool works_in_float32(const Node *node) {
    const Value *real = node->op == OP_QuantizeLinear ? node_input(node, 0) : node->outputs[0];
    return real->type.dtype == DT_FLOAT && in_type(node, SCALE)->dtype == DT_FLOAT &&
           !node_int(node, "precision", 0);
}

static bool fake_quantize(Node *node, const Attempt *attempt) {
    (void)attempt;
    Node *quantizer = value_made_by(node_input(node, 0), OP_QuantizeLinear);
    int stored = in_type(node, 0)->dtype;
    if (!quantizer || !dtype_is_integer(stored) || dtype_bits(stored) > 16 ||
        !works_in_float32(quantizer) || !works_in_float32(node))
        return false;
    Builder b = dialect_at(node);
    Value *y = build_linear_quantization(&b, quantizer, node_input(quantizer, 0));
    y = y ? build_linear_quantization(&b, node, y) : NULL;
    return y && replace_node(node, y);
}

/* Folding leaves a Cast from 8 bits to floats alone, to keep weights small; this way round it
 * folds as far as the allowance goes. */
static Value *build_widened(Builder *b, Value *x) {
    return x->constant && is_byte(x->type.dtype) ? folded(b, build_cast(b, x, DT_INT32)) : x;
}

static bool dequantize_weight(Node *node, const Attempt *attempt) {
    (void)attempt;
    if (!is_byte(in_type(node, 0)->dtype) || !works_in_float32(node))
        return false;
    Builder b = dialect_at(node);
    Value *x = build_widened(&b, node_input(node, 0));
    if (!x->constant)
        return false;
    if (node_input(node, ZERO_POINT))
        node_set_input(node, ZERO_POINT, build_widened(&b, node_input(node, ZERO_POINT)));
    Value *y = build_linear_quantization(&b, node, x);
    return y && replace_node(node, y);
}

/* Products of integers */

static bool is_convolution(const Node *node) {
    return node->op == OP_ConvInteger || node->op == OP_QLinearConv;
}

/* A scale, zero point or bias as `dtype`, with `trailing` axes behind it if it is a vector. */
static Value *build_broadcastable(Builder *b, Value *x, int dtype, int trailing) {
    x = build_cast(b, build_widened(b, x), dtype);
    if (type_count(&x->type) == 1)
        return x->type.rank ? build_squeeze(b, x, axes_between(b, 0, x->type.rank)) : x;
    if (x->type.rank != 1 || !trailing)
        return x;
    return build_unsqueeze(b, x, axes_between(b, 1, 1 + trailing));
}

/* Whether the scale or zero point of a side is one number, or has a place to go. */
static bool fits_side(const Node *node, int index, int side, int right_index) {
    if (!node_input(node, index) || type_count(in_type(node, index)) == 1)
        return true;
    if (is_convolution(node))
        return side == 1 && in_rank(node, index) == 1;
    return in_rank(node, 0) >= 2 && in_rank(node, right_index) >= 2;
}

static Value *build_centered(Builder *b, const Node *node, int side) {
    Value *x = build_cast(b, build_widened(b, node_input(node, side)), DT_FLOAT);
    Value *zero_point = node_input(node, ZERO_POINT + side);
    int trailing = is_convolution(node) ? in_rank(node, 1) - 1 : side == 0;
    if (!zero_point || value_is_all(zero_point, 0))
        return x;
    return BUILD(b, Sub, x, build_broadcastable(b, zero_point, DT_FLOAT, trailing));
}

/* A bound on the sum of |weight - zero point| over the terms of one result. Infinite if unknown. */
static double bound_weight_sum(const Node *node) {
    const Value *weight = node_input(node, 1), *zero_point = node_input(node, ZERO_POINT + 1);
    int rank = weight->type.rank;
    int64_t count = type_count(&weight->type), terms = fixed_size(weight, rank > 1 ? -2 : 0);
    int64_t stride = rank > 1 ? fixed_size(weight, -1) : 1;
    if (is_convolution(node)) {
        terms = count > 0 ? count / fixed_size(weight, 0) : -1;
        stride = 1;
    }
    const Tensor *weights = loaded_constant(weight), *zeros = loaded_constant(zero_point);
    if (!weights || (zero_point && !zeros))
        return terms < 0 ? HUGE_VAL : (double)terms * UINT8_MAX;
    double least = zeros ? HUGE_VAL : 0, most = -least, largest = 0;
    for (int64_t i = 0; zeros && i < zeros->count; i++) {
        least = fmin(least, tensor_double(zeros, i));
        most = fmax(most, tensor_double(zeros, i));
    }
    for (int64_t result = 0; terms > 0 && result < count / terms; result++) {
        int64_t first = result / stride * terms * stride + result % stride;
        double sum = 0;
        for (int64_t i = 0; i < terms; i++) {
            double number = tensor_double(weights, first + i * stride);
            sum += fmax(number - least, most - number);
        }
        largest = fmax(largest, sum);
    }
    return largest;
}

/* Round changes nothing, unless a runtime convolves through a transform such as Winograd's. */
static Value *build_whole_product(Builder *b, const Node *node, Value *x, Value *weight) {
    Value *product = is_convolution(node)
                         ? BUILD(b, Round, BUILD_WITH(b, Conv, attrs_of(node), x, weight))
                         : BUILD(b, MatMul, x, weight);
    return build_cast(b, product, DT_INT32);
}

/* float32 adds whole numbers exactly up to 2^24. Past that, the data is split into two digits. */
static bool multiply_in_float(Node *node, const Attempt *attempt) {
    (void)attempt;
    const double exact_up_to = 0x1p24, base = 16;
    if (unfit_for_formula(node, node->input_count) || !fits_side(node, ZERO_POINT, 0, 1) ||
        !fits_side(node, ZERO_POINT + 1, 1, 1) || in_rank(node, 1) < 1)
        return false;
    double weight_sum = bound_weight_sum(node);
    if (weight_sum * base > exact_up_to)
        return false;
    Builder b = dialect_at(node);
    Value *x = build_centered(&b, node, 0), *weight = build_centered(&b, node, 1);
    if (weight_sum * UINT8_MAX <= exact_up_to)
        return replace_node(node, build_whole_product(&b, node, x, weight));
    Value *high = BUILD(&b, Floor, times_number(&b, x, 1 / base));
    Value *low = BUILD(&b, Sub, x, times_number(&b, high, base));
    high = times_number(&b, build_whole_product(&b, node, high, weight), base);
    return replace_node(node, BUILD(&b, Add, high, build_whole_product(&b, node, low, weight)));
}

enum { X, X_SCALE, X_ZERO, W, W_SCALE, W_ZERO, Y_SCALE, Y_ZERO, BIAS };

static bool can_split(const Node *node) {
    return !unfit_for_formula(node, node->input_count) && is_byte(in_type(node, X)->dtype) &&
           is_byte(in_type(node, W)->dtype) && is_byte(in_type(node, Y_ZERO)->dtype) &&
           fits_side(node, X_SCALE, 0, W) && fits_side(node, W_SCALE, 1, W) &&
           type_count(in_type(node, Y_SCALE)) == 1 && type_count(in_type(node, Y_ZERO)) == 1;
}

/* Dequantizing both sides first would round each term, and so move some results by one. */
static bool split_off_rescaling(Node *node, const Attempt *attempt) {
    (void)attempt;
    if (!can_split(node))
        return false;
    Builder b = dialect_at(node);
    bool convolves = is_convolution(node);
    int trailing = convolves ? (int)max_int(in_rank(node, W) - 2, 0) : 0;
    /* onnxruntime's ConvInteger takes only one zero point for the weight. */
    Value *weight_zero = node_input(node, W_ZERO);
    double number;
    if (value_is_uniform(weight_zero, &number))
        weight_zero = build_number_like(&b, weight_zero, number);
    Values operands =
        VALUES(node_input(node, X), node_input(node, W), node_input(node, X_ZERO), weight_zero);
    Value *sum =
        build_value(&b, convolves ? OP_ConvInteger : OP_MatMulInteger, operands, attrs_of(node));
    if (node_input(node, BIAS))
        sum = BUILD(&b, Add, sum,
                    build_broadcastable(&b, node_input(node, BIAS), DT_INT32, trailing));
    Value *scale = build_broadcastable(&b, node_input(node, X_SCALE), DT_FLOAT, 1);
    scale = BUILD(&b, Mul, scale,
                  build_broadcastable(&b, node_input(node, W_SCALE), DT_FLOAT, trailing));
    scale = BUILD(&b, Div, scale, build_broadcastable(&b, node_input(node, Y_SCALE), DT_FLOAT, 0));
    Value *steps = BUILD(&b, Mul, build_cast(&b, sum, DT_FLOAT), scale);
    Value *zero_point = node_input(node, Y_ZERO);
    zero_point = build_broadcastable(&b, zero_point, zero_point->type.dtype, 0);
    return replace_node(
        node, BUILD(&b, QuantizeLinear, steps, build_scalar(&b, DT_FLOAT, 1), zero_point));
}

const Cure quantization_cures[] = {
    {OP_QuantizeLinear, "respell-zero-point", respell_zero_point, 0},
    {OP_DequantizeLinear, "respell-zero-point", respell_zero_point, 0},
    {OP_DequantizeLinear, "shift-zero-point", shift_zero_point, 0},
    {OP_DequantizeLinear, "fake-quantize", fake_quantize, 0},
    {OP_DequantizeLinear, "dequantize-weight", dequantize_weight, 0},
    {OP_ConvInteger, "integer-product-to-float", multiply_in_float, 0},
    {OP_MatMulInteger, "integer-product-to-float", multiply_in_float, 0},
    {OP_QLinearConv, "split-off-rescaling", split_off_rescaling, 0},
    {OP_QLinearMatMul, "split-off-rescaling", split_off_rescaling, 0},
    {0},
};
