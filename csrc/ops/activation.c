/* Activation functions beyond those of the C library. */
#include <math.h>

#include "ops/ops.h"

/* The values of the attributes that the operator's row names. */
typedef struct Settings {
    double first, second;
} Settings;

static double unit_clip(double x) {
    return fmin(fmax(x, 0), 1);
}

static double celu(double x, Settings s) {
    return x > 0 ? x : s.first * expm1(x / s.first);
}

static double elu(double x, Settings s) {
    return x > 0 ? x : s.first * expm1(x);
}

static double selu(double x, Settings s) {
    return s.second * elu(x, s);
}

static double hard_sigmoid(double x, Settings s) {
    return unit_clip(s.first * x + s.second);
}

static double leaky_relu(double x, Settings s) {
    return x < 0 ? s.first * x : x;
}

static double shrink(double x, Settings s) {
    return fabs(x) > s.first ? x - (x < 0 ? -s.second : s.second) : 0;
}

static double swish(double x, Settings s) {
    return x / (1 + exp(-s.first * x));
}

static double thresholded_relu(double x, Settings s) {
    return x > s.first ? x : 0;
}

static double gelu(double x) {
    return 0.5 * x * erfc(-x / sqrt(2));
}

static double tanh_gelu(double x) {
    return 0.5 * x * (1 + tanh(sqrt(2 / acos(-1)) * (x + 0.044715 * x * x * x)));
}

static double hard_swish(double x) {
    return x * unit_clip(x / 6 + 0.5);
}

static double softplus(double x) {
    return fmax(x, 0) + log1p(exp(-fabs(x)));
}

static double mish(double x) {
    return x * tanh(softplus(x));
}

static double softsign(double x) {
    return x / (1 + fabs(x));
}

static const struct {
    double (*plain)(double);
    double (*tuned)(double, Settings);
    const char *first, *second;
} functions[OP_COUNT] = {
    [OP_Celu] = {NULL, celu, "alpha", NULL},
    [OP_Elu] = {NULL, elu, "alpha", NULL},
    [OP_Gelu] = {gelu, NULL, NULL, NULL},
    [OP_HardSigmoid] = {NULL, hard_sigmoid, "alpha", "beta"},
    [OP_HardSwish] = {hard_swish, NULL, NULL, NULL},
    [OP_LeakyRelu] = {NULL, leaky_relu, "alpha", NULL},
    [OP_Mish] = {mish, NULL, NULL, NULL},
    [OP_Selu] = {NULL, selu, "alpha", "gamma"},
    [OP_Shrink] = {NULL, shrink, "lambd", "bias"},
    [OP_Softplus] = {softplus, NULL, NULL, NULL},
    [OP_Softsign] = {softsign, NULL, NULL, NULL},
    [OP_Swish] = {NULL, swish, "alpha", NULL},
    [OP_ThresholdedRelu] = {NULL, thresholded_relu, "alpha", NULL},
};

static double setting(const Node *node, const char *name) {
    const AttrSchema *schema = name ? schema_attr(node->schema, name) : NULL;
    return schema ? node_float(node, name, schema->number) : 0;
}

static bool evaluate_activation(Eval *eval) {
    const Node *node = eval->node;
    const Tensor *in = eval->in[0];
    Settings settings = {setting(node, functions[node->op].first),
                         setting(node, functions[node->op].second)};
    double (*plain)(double) = functions[node->op].plain;
    if (node_string_is(node, "approximate", "none", "tanh"))
        plain = tanh_gelu;
    /* Runtimes differ on a negative first setting of these two, and on what is not finite. */
    if (!dtype_is_float(in->dtype) ||
        ((node->op == OP_Celu || node->op == OP_Shrink) && settings.first <= 0))
        return false;
    for (int64_t at = 0; at < in->count; at++) {
        double x = tensor_double(in, at);
        if (!isfinite(x))
            return false;
        tensor_set_double(eval->out[0], at,
                          plain ? plain(x) : functions[node->op].tuned(x, settings));
    }
    return true;
}

/* clang-format off */
#define ACTIVATION(op) {OP_##op, RULE_ELEMENTWISE, infer_like_input, evaluate_activation, NULL}

const OpRule activation_rules[] = {
    ACTIVATION(Celu), ACTIVATION(Elu), ACTIVATION(Gelu), ACTIVATION(HardSigmoid),
    ACTIVATION(HardSwish), ACTIVATION(LeakyRelu), ACTIVATION(Mish), ACTIVATION(Selu),
    ACTIVATION(Shrink), ACTIVATION(Softplus), ACTIVATION(Softsign), ACTIVATION(Swish),
    ACTIVATION(ThresholdedRelu),
    {0},
};
/* clang-format on */
