/* A recurrent layer as simpler layers of its kind. */
#include "cures/recurrent.h"

#include <math.h>

#include "passes/passes.h"

enum { WIDEST_STATE = 1 << 16, LARGEST_BATCH = 64 };

/* NaN stands for a parameter without a default. */
static const Activation known_activations[] = {
    {"Sigmoid", OP_Sigmoid, 0, 0, 0},
    {"Tanh", OP_Tanh, 0, 0, 0},
    {"Relu", OP_Relu, 0, 0, 0},
    {"Softsign", OP_Softsign, 0, 0, 0},
    {"Softplus", OP_Softplus, 0, 0, 0},
    {"LeakyRelu", OP_LeakyRelu, 1, 0.01, 0},
    {"ThresholdedRelu", OP_ThresholdedRelu, 1, 1, 0},
    {"Elu", OP_Elu, 1, 1, 0},
    {"HardSigmoid", OP_HardSigmoid, 2, 0.2, 0.5},
    {"Affine", OP_Identity, 2, NAN, NAN},
    {"ScaledTanh", OP_Tanh, 2, NAN, NAN},
};

static const Activation *usual_activation(const Layer *layer, int index) {
    return &known_activations[index || layer->node->op == OP_RNN];
}

static const Activation *find_activation(ProtobufCBinaryData name) {
    for (size_t i = 0; i < COUNT_OF(known_activations); i++)
        if (name.len == strlen(known_activations[i].name) &&
            !memcmp(name.data, known_activations[i].name, name.len))
            return &known_activations[i];
    return NULL;
}

static double next_parameter(const Node *node, const char *name, size_t *used, double fallback) {
    Attr list = node_attr(node, name);
    return list && *used < list->n_floats ? (double)list->floats[(*used)++] : fallback;
}

static bool read_activations(Layer *layer) {
    Attr names = node_attr(layer->node, "activations");
    size_t alphas = 0, betas = 0, count = (size_t)layer->activation_count;
    if (names && names->n_strings < count * (size_t)layer->directions)
        return false;
    for (size_t i = 0; i < count * (size_t)layer->directions; i++) {
        const Activation *kind =
            names ? find_activation(names->strings[i]) : usual_activation(layer, (int)(i % count));
        if (!kind)
            return false;
        Activation f = *kind;
        if (f.parameters > 0)
            f.alpha = next_parameter(layer->node, "activation_alpha", &alphas, f.alpha);
        if (f.parameters > 1)
            f.beta = next_parameter(layer->node, "activation_beta", &betas, f.beta);
        if (isnan(f.alpha + f.beta))
            return false;
        layer->activations[i / count][i % count] = f;
    }
    return true;
}

static bool has_sound_operands(const Layer *layer) {
    int64_t width = layer->gates * layer->hidden;
    /* A size of 0 may be anything. */
    const struct {
        int rank;
        int64_t sizes[3];
    } shapes[RNN_INPUTS] = {{3, {0}},
                            {3, {layer->directions, width}},
                            {3, {layer->directions, width, layer->hidden}},
                            {2, {layer->directions, 2 * width}},
                            {1, {0}},
                            {3, {layer->directions, 0, layer->hidden}},
                            {3, {layer->directions, 0, layer->hidden}},
                            {2, {layer->directions, 3 * layer->hidden}}};
    for (int i = 0; i < RNN_INPUTS; i++) {
        const Value *x = node_input(layer->node, i);
        if (x && x->type.dims && x->type.rank != shapes[i].rank)
            return false;
        for (int axis = 0; x && axis < shapes[i].rank; axis++)
            if (shapes[i].sizes[axis] && fixed_size(x, axis) >= 0 &&
                fixed_size(x, axis) != shapes[i].sizes[axis])
                return false;
    }
    return true;
}

bool read_layer(Node *node, Layer *layer) {
    const char *direction = node_string(node, "direction", "forward");
    *layer =
        (Layer){.node = node,
                .b = dialect_at(node),
                .hidden = node_int(node, "hidden_size", fixed_size(node_input(node, RNN_R), 2)),
                .directions = same_string(direction, "bidirectional") ? 2 : 1,
                .states = node->op == OP_LSTM ? 2 : 1,
                .is_reversed = same_string(direction, "reverse")};
    layer->activation_count = node->op == OP_RNN ? 1 : 1 + layer->states;
    layer->gates = node->op == OP_RNN ? 1 : 2 + layer->states;
    return !unfit_for_formula(node, RNN_BIAS) && !node_int(node, "layout", 0) &&
           layer->hidden > 0 && layer->hidden <= WIDEST_STATE && has_sound_operands(layer) &&
           read_activations(layer);
}

void split_directions(Layer *layer, Value *inputs[2][RNN_INPUTS]) {
    for (int i = 0; i < RNN_INPUTS; i++) {
        Value *x = node_input(layer->node, i);
        bool is_shared = !x || layer->directions == 1 || i == RNN_X || i == RNN_LENGTHS;
        const Node *split = is_shared ? NULL : build_split(&layer->b, x, 0, INTS(1, 1));
        for (int direction = 0; direction < 2; direction++)
            inputs[direction][i] = split ? split->outputs[direction] : x;
    }
}

bool join_directions(Layer *layer, Value *outputs[2][RNN_OUTPUTS]) {
    Value *results[RNN_OUTPUTS] = {0};
    for (int i = 0; i <= layer->states; i++)
        if (output_is_used(layer->node, i))
            results[i] = layer->directions == 1
                             ? outputs[0][i]
                             : build_concat(&layer->b, VALUES(outputs[0][i], outputs[1][i]), !i);
    return !replace_outputs(layer->node, (Values){results, RNN_OUTPUTS});
}

/* With every output, and in the node's own opset. */
static Node *build_layer(const Layer *layer, Value *const *inputs) {
    Builder own = builder_at(layer->node);
    return build_node(&own, layer->node->op, (Values){inputs, RNN_INPUTS}, attrs_of(layer->node),
                      1 + layer->states);
}

/* Writes those of one direction, unless they are the usual ones. */
static void write_activations(const Layer *layer, int direction) {
    static const char *const lists[] = {"activations", "activation_alpha", "activation_beta"};
    Ir *ir = layer->b.ir;
    Pb__Attribute *attrs = NEW_ARRAY(ir->arena, Pb__Attribute, COUNT_OF(lists));
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        attrs[i] = *attr_ints(ir, lists[i], (Ints){0});
        attrs[i].type = i ? ATTR_FLOATS : ATTR_STRINGS;
        attrs[i].floats = NEW_ARRAY(ir->arena, float, MOST_ACTIVATIONS);
        node_remove_attr(layer->node, lists[i]);
    }
    attrs[0].strings = NEW_ARRAY(ir->arena, ProtobufCBinaryData, MOST_ACTIVATIONS);
    bool is_usual = true;
    for (int i = 0; i < layer->activation_count; i++) {
        const Activation *f = &layer->activations[direction][i];
        is_usual &= f->name == usual_activation(layer, i)->name;
        attrs[0].strings[attrs[0].n_strings++] = attr_string(ir, lists[0], f->name)->s;
        for (int j = 1; j <= f->parameters; j++)
            attrs[j].floats[attrs[j].n_floats++] = (float)(j == 1 ? f->alpha : f->beta);
    }
    for (size_t i = 0; i < COUNT_OF(lists) && !is_usual; i++)
        if (!i || attrs[i].n_floats)
            node_set_attr(layer->node, &attrs[i]);
}

static bool replace_if_better(Layer *layer, Value *const *inputs, const Attempt *attempt,
                              Effect effect) {
    Node *other = build_layer(layer, inputs);
    return effect_on(attempt->target, other) < effect &&
           !replace_outputs(layer->node, (Values){other->outputs, other->output_count});
}

static bool drop_idle_operands(Node *node, const Attempt *attempt) {
    Effect effect = effect_on(attempt->target, node);
    Value *inputs[RNN_INPUTS];
    Layer layer;
    if (!read_layer(node, &layer))
        return false;
    int64_t steps = fixed_size(node_input(node, RNN_X), 0);
    for (int i = 0; i < RNN_INPUTS; i++) {
        Value *x = node_input(node, i);
        double idle = i == RNN_LENGTHS ? (double)steps : 0;
        inputs[i] = x && i >= RNN_LENGTHS && idle >= 0 && value_is_all(x, idle) ? NULL : x;
    }
    if (layer.directions == 1)
        write_activations(&layer, 0);
    return replace_if_better(&layer, inputs, attempt, effect);
}

static Value *filled(Builder *b, int dtype, Value *number, Values sizes) {
    return BUILD(b, Expand, build_cast(b, number, dtype), build_concat(b, sizes, 0));
}

/* Variant 0 writes the outputs, and each later one also the next of bias, states and lengths. */
static bool write_operands(Node *node, const Attempt *attempt) {
    Effect effect = effect_on(attempt->target, node);
    Value *inputs[RNN_INPUTS], *x = node_input(node, RNN_X);
    Layer layer;
    if (!read_layer(node, &layer))
        return false;
    Builder *b = &layer.b;
    for (int i = 0; i < RNN_INPUTS; i++)
        inputs[i] = node_input(node, i);
    Value *zero = build_number_like(b, x, 0), *directions = count_of(b, layer.directions);
    Value *batch = build_size(b, x, 1), *width = count_of(b, layer.hidden * layer.gates * 2);
    if (attempt->variant >= 1 && !inputs[RNN_BIAS])
        inputs[RNN_BIAS] = filled(b, x->type.dtype, zero, VALUES(directions, width));
    for (int i = RNN_HIDDEN; attempt->variant >= 2 && i < RNN_HIDDEN + layer.states; i++)
        if (!inputs[i])
            inputs[i] = filled(b, x->type.dtype, zero,
                               VALUES(directions, batch, count_of(b, layer.hidden)));
    if (attempt->variant >= 3 && !inputs[RNN_LENGTHS])
        inputs[RNN_LENGTHS] = filled(b, DT_INT32, build_size(b, x, 0), VALUES(batch));
    node_set_attr(node, attr_int(b->ir, "hidden_size", layer.hidden));
    return replace_if_better(&layer, inputs, attempt, effect);
}

static Value *reverse_time(Builder *b, Value *x, Value *lengths) {
    if (lengths)
        return BUILD(b, ReverseSequence, x, build_cast(b, lengths, DT_INT64));
    return build_slice(b, x, INTS(-1), INTS(INT64_MIN), INTS(0), INTS(-1));
}

/* Variant 0 keeps a reverse layer, and variant 1 runs it forward over the reversed sequence. */
static bool run_directions_apart(Node *node, const Attempt *attempt) {
    Value *inputs[2][RNN_INPUTS], *outputs[2][RNN_OUTPUTS] = {0};
    Layer layer;
    if (!read_layer(node, &layer) ||
        (layer.directions == 1 && !(layer.is_reversed && attempt->variant)))
        return false;
    Builder *b = &layer.b;
    split_directions(&layer, inputs);
    for (int direction = 0; direction < layer.directions; direction++) {
        Value **own = inputs[direction], *lengths = own[RNN_LENGTHS];
        bool goes_back = direction || layer.is_reversed, flips = goes_back && attempt->variant;
        node_remove_attr(node, "direction");
        if (goes_back && !flips)
            node_set_attr(node, attr_string(b->ir, "direction", "reverse"));
        if (flips)
            own[RNN_X] = reverse_time(b, own[RNN_X], lengths);
        write_activations(&layer, direction);
        const Node *part = build_layer(&layer, own);
        for (int i = 0; i < part->output_count; i++)
            outputs[direction][i] = part->outputs[i];
        if (flips) {
            Value *y = reverse_time(b, build_squeeze(b, part->outputs[0], INTS(1)), lengths);
            outputs[direction][0] = build_unsqueeze(b, y, INTS(1));
        }
    }
    return join_directions(&layer, outputs);
}

static bool run_samples_apart(Node *node, const Attempt *attempt) {
    (void)attempt;
    Value *outputs[RNN_OUTPUTS][LARGEST_BATCH], *results[RNN_OUTPUTS] = {0}, *inputs[RNN_INPUTS];
    int64_t batch = fixed_size(node_input(node, RNN_X), 1);
    Layer layer;
    if (batch < 2 || batch > LARGEST_BATCH || !read_layer(node, &layer))
        return false;
    for (int sample = 0; sample < batch; sample++) {
        for (int i = 0; i < RNN_INPUTS; i++) {
            inputs[i] = node_input(node, i);
            if (inputs[i] && (i == RNN_X || (i >= RNN_LENGTHS && i <= RNN_CELL)))
                inputs[i] = build_span(&layer.b, inputs[i], i != RNN_LENGTHS, sample, sample + 1);
        }
        const Node *part = build_layer(&layer, inputs);
        for (int i = 0; i <= layer.states; i++)
            outputs[i][sample] = part->outputs[i];
    }
    for (int i = 0; i <= layer.states; i++)
        results[i] = build_concat(&layer.b, (Values){outputs[i], (int)batch}, i ? 1 : 2);
    return !replace_outputs(node, (Values){results, RNN_OUTPUTS});
}

const Cure recurrent_cures[] = {
    FOR_RECURRENT("drop-idle-operands", drop_idle_operands, 0),
    FOR_RECURRENT("write-recurrent-operands", write_operands, 4),
    FOR_RECURRENT("split-directions", run_directions_apart, 2),
    FOR_RECURRENT("split-batch", run_samples_apart, 0),
    {0},
};
