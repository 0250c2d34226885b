/* A scale and shift for each channel goes into the weights of the layer before it. */
#include <math.h>

#include "passes/passes.h"

/* y = x * scale[c] + shift[c], along axis 1. A NULL list changes nothing. */
typedef struct Affine {
    int64_t channels;
    double *scale, *shift;
} Affine;

/* A layer's weights, and which channel each run of them belongs to. */
typedef struct Layer {
    Node *node;
    Tensor *weight, *bias; /* the bias may be NULL */
    int64_t channels;
    int64_t run, cycle, group; /* element i is in channel i / run % cycle + i / group * cycle */
} Layer;

enum { WEIGHT = 1, BIAS = 2 };

static bool is_inference_norm(const Node *node) {
    return node->output_count == 1 && !node_int(node, "training_mode", 0) &&
           node_int(node, "spatial", 1);
}

static bool describe_weights(Layer *layer) {
    const Tensor *weight = layer->weight;
    const Node *node = layer->node;
    int64_t groups = node_int(node, "group", 1);
    bool by_column =
        node->op == OP_ConvTranspose || (node->op == OP_Gemm && !node_int(node, "transB", 0));
    if (weight->rank < 1 + by_column || !weight->count || groups < 1 || weight->dims[0] % groups)
        return false;
    layer->run = span_of(weight, 1 + by_column, weight->rank);
    layer->cycle = weight->dims[by_column];
    layer->group = by_column ? weight->count / groups : weight->count;
    layer->channels = layer->cycle * (weight->count / layer->group);
    return true;
}

static bool find_layer(const Node *user, int index, Layer *layer) {
    Node *node = node_input(user, index)->producer;
    if (!node || !exclusive_producer(user, index, node->op))
        return false;
    if (node->op != OP_Conv && node->op != OP_ConvTranspose &&
        !(node->op == OP_Gemm && node_float(node, "beta", 1) == 1) &&
        !(node->op == OP_BatchNormalization && is_inference_norm(node)))
        return false;
    const Value *bias = node_input(node, BIAS);
    *layer =
        (Layer){node, node_input(node, WEIGHT)->constant, bias ? bias->constant : NULL, 0, 0, 0, 0};
    /* BatchNormalization may have narrower parameters than data, which would round the result. */
    if (!tensor_is_loadable(layer->weight) || !dtype_is_float(layer->weight->dtype) ||
        !dtype_fits_in(in_type(user, index)->dtype, layer->weight->dtype) ||
        !describe_weights(layer) || in_rank(user, index) < 2 ||
        !dim_is(in_dim(user, index, 1), layer->channels))
        return false;
    return !bias ||
           (tensor_is_loadable(layer->bias) && layer->bias->count == layer->channels &&
            (!layer->bias->rank || layer->bias->dims[layer->bias->rank - 1] == layer->channels));
}

/* One number for each channel, from a constant with one element or with one for each. */
static double *per_channel(const Value *value, int64_t channels) {
    TensorSpace space = value->graph->ir->space;
    const Tensor *tensor = value->constant;
    if (!tensor_is_loadable(tensor) || (tensor->count != 1 && tensor->count != channels))
        return NULL;
    tensor = tensor_load(space, tensor);
    double *numbers = NEW_ARRAY(space.scratch, double, channels);
    for (int64_t c = 0; c < channels; c++)
        numbers[c] = tensor_double(tensor, c % tensor->count);
    return numbers;
}

static bool read_norm(const Node *node, Affine *affine) {
    double *parameters[4];
    for (int i = 0; i < 4; i++)
        if (!(parameters[i] = per_channel(node_input(node, i + 1), affine->channels)))
            return false;
    affine->scale = parameters[0];
    affine->shift = parameters[1];
    for (int64_t c = 0; c < affine->channels; c++) {
        affine->scale[c] /= sqrt(parameters[3][c] + node_float(node, "epsilon", 1e-5F));
        affine->shift[c] -= parameters[2][c] * affine->scale[c];
    }
    return is_inference_norm(node);
}

static bool read_arithmetic(const Node *node, int side, Affine *affine) {
    const Type *operand = in_type(node, 1 - side);
    int rank = in_rank(node, side);
    if (!operand->dims || operand->rank > rank)
        return false;
    for (int i = 0; i < operand->rank; i++)
        if (!dim_is(operand->dims[i], 1) && rank - operand->rank + i != 1)
            return false;
    double *numbers = per_channel(node_input(node, 1 - side), affine->channels);
    for (int64_t c = 0; numbers && c < affine->channels; c++)
        numbers[c] = node->op == OP_Sub   ? -numbers[c]
                     : node->op == OP_Div ? 1 / numbers[c]
                                          : numbers[c];
    *(node->op == OP_Add || node->op == OP_Sub ? &affine->shift : &affine->scale) = numbers;
    return numbers != NULL;
}

/* NULL if a result would overflow, or in half precision lose its digits near zero. */
static Tensor *scale_weights(Ir *ir, const Layer *layer, const double *scale) {
    const Tensor *weight = layer->weight;
    bool by_first_axis = layer->run * weight->dims[0] == weight->count &&
                         layer->channels == weight->dims[0] && layer->cycle == layer->channels;
    Tensor *out = by_first_axis ? tensor_scaled(ir->space, weight, scale) : NULL;
    if (out)
        return out;
    weight = tensor_load(ir->space, weight);
    out = tensor_new(ir->space.scratch, weight->dtype, weight->rank, weight->dims);
    for (int64_t start = 0; start < out->count; start += layer->run) {
        double factor =
            scale[start / layer->run % layer->cycle + start / layer->group * layer->cycle];
        if (out->dtype == DT_FLOAT16 && factor != 0 && fabs(factor) < 0x1p-6)
            return NULL;
        for (int64_t i = start; i < start + layer->run; i++) {
            tensor_set_double(out, i, tensor_double(weight, i) * factor);
            if (!isfinite(tensor_double(out, i)))
                return NULL;
        }
    }
    return tensor_keep(ir->space, out);
}

static Tensor *combine_bias(Ir *ir, const Layer *layer, Affine affine) {
    const Tensor *old = layer->bias ? tensor_load(ir->space, layer->bias) : NULL;
    Tensor *bias = tensor_new(ir->space.scratch, layer->weight->dtype, 1, &affine.channels);
    for (int64_t c = 0; c < affine.channels; c++) {
        double scaled = old ? tensor_double(old, c) * (affine.scale ? affine.scale[c] : 1) : 0;
        tensor_set_double(bias, c, scaled + (affine.shift ? affine.shift[c] : 0));
        if (!isfinite(tensor_double(bias, c)))
            return NULL;
    }
    return tensor_keep(ir->space, bias);
}

static Value *succeed(Builder *b, const Node *layer, int index, Tensor *tensor) {
    const Value *old = node_input(layer, index);
    Value *value = graph_add_constant(b->before->graph, tensor, "fused_bias");
    if (old)
        value->hint = arena_format(b->ir->arena, "%s_fused", value_label(old));
    return value;
}

static bool apply_affine(Node *node, const Layer *layer, Affine affine) {
    Builder b = builder_at(node);
    const Node *old = layer->node;
    bool needs_bias = affine.shift || layer->bias;
    int64_t growth = affine.scale ? tensor_bytes(layer->weight) - bytes_freed(old, WEIGHT) : 0;
    if (!afford(b.ir, growth))
        return false;
    Tensor *bias = needs_bias ? combine_bias(b.ir, layer, affine) : NULL;
    Tensor *weight = affine.scale ? scale_weights(b.ir, layer, affine.scale) : NULL;
    if ((needs_bias && !bias) || (affine.scale && !weight)) {
        afford(b.ir, -growth);
        return false;
    }
    Value *inputs[] = {node_input(old, 0),
                       weight ? succeed(&b, old, WEIGHT, weight) : node_input(old, WEIGHT), NULL,
                       node_input(old, 3), node_input(old, 4)};
    inputs[BIAS] = bias ? succeed(&b, old, BIAS, bias) : NULL;
    Node *fused = build_node(&b, old->op, (Values){inputs, COUNT_OF(inputs)}, attrs_of(old), 1);
    fused->proto = old->proto;
    fused->origin = old->origin;
    return replace_node(node, fused->outputs[0]);
}

static bool fuse_norm(Node *node) {
    Layer layer;
    if (!find_layer(node, 0, &layer))
        return false;
    Affine affine = {.channels = layer.channels};
    return read_norm(node, &affine) && apply_affine(node, &layer, affine);
}

static bool fuse_arithmetic(Node *node) {
    for (int side = 0; side < (node->op == OP_Add || node->op == OP_Mul ? 2 : 1); side++) {
        Layer layer;
        if (!node_input(node, 1 - side)->constant || !find_layer(node, side, &layer))
            continue;
        Affine affine = {.channels = layer.channels};
        return read_arithmetic(node, side, &affine) && apply_affine(node, &layer, affine);
    }
    return false;
}

/* NULL unless the input is a constant that only `user` reads, so that the file does not grow. */
static Tensor *scale_all(const Node *user, int index, double factor) {
    Ir *ir = node_ir(user);
    Tensor *tensor = node_input(user, index)->constant;
    if (!tensor_is_loadable(tensor) || !tensor->rank || !tensor->count ||
        tensor->dims[0] > MAX_FOLD_BYTES / 8 || bytes_freed(user, index) < tensor_bytes(tensor))
        return NULL;
    int64_t rows = tensor->dims[0];
    double *factors = NEW_ARRAY(ir->space.scratch, double, rows);
    for (int64_t i = 0; i < rows; i++)
        factors[i] = factor;
    Layer by_rows = {NULL, tensor, NULL, rows, tensor->count / rows, rows, tensor->count};
    return scale_weights(ir, &by_rows, factors);
}

/* (x @ w + b) * s, as attention scales its queries. The MatMul may be batched, and the Add absent.
 */
static bool fuse_linear_scale(Node *node) {
    int side = node->op == OP_Mul && node_input(node, 0)->constant;
    const Node *add = exclusive_producer(node, side, OP_Add);
    int bias_side = add && !node_input(add, 0)->constant;
    const Node *matmul = add ? exclusive_producer(add, !bias_side, OP_MatMul)
                             : exclusive_producer(node, side, OP_MatMul);
    double factor;
    if (!matmul || !dtype_is_float(in_type(node, 0)->dtype) || !node_input(node, !side)->constant ||
        !value_scalar(node_input(node, !side), &factor) ||
        !broadcasts_into(in_type(node, !side), in_type(node, side)))
        return false;
    factor = node->op == OP_Div ? 1 / factor : factor;
    Tensor *bias = add ? scale_all(add, bias_side, factor) : NULL;
    Tensor *weight = !add || bias ? scale_all(matmul, WEIGHT, factor) : NULL;
    if (!weight)
        return false;
    Builder b = builder_at(node);
    Value *result = BUILD(&b, MatMul, node_input(matmul, 0), succeed(&b, matmul, WEIGHT, weight));
    result->producer->proto = matmul->proto;
    return replace_node(node,
                        add ? BUILD(&b, Add, result, succeed(&b, add, bias_side, bias)) : result);
}

const Rewrite affine_rewrites[] = {
    {OP_BatchNormalization, "fuse-batch-norm", fuse_norm},
    {OP_Mul, "fuse-scale", fuse_arithmetic},
    {OP_Div, "fuse-scale", fuse_arithmetic},
    {OP_Mul, "fuse-scale", fuse_linear_scale},
    {OP_Div, "fuse-scale", fuse_linear_scale},
    {OP_Add, "fuse-bias", fuse_arithmetic},
    {OP_Sub, "fuse-bias", fuse_arithmetic},
    {0},
};
