/* A recurrent layer of fixed length, written out step by step. */
#include "cures/recurrent.h"
#include "cures/windows.h"

enum { MOST_STEPS = 512, MOST_GATES = 4 };

/* One direction. A state or an operand that is NULL is all zeros. */
typedef struct Cell {
    Layer *layer;
    Builder *b;
    const Activation *activations;
    Value *recurrence; /* transposed; of a GRU, without the candidate's part */
    Value *candidate_recurrence, *candidate_bias, *peepholes[3];
    Value *states[2];
} Cell;

static Value *sum_of(Builder *b, Value *x, Value *y) {
    return x && y ? BUILD(b, Add, x, y) : x ? x : y;
}

static Value *combine(Builder *b, Op op, Value *x, Value *y) {
    return x && y ? build_value(b, op, VALUES(x, y), NO_ATTRS) : NULL;
}

static Value *activate(Builder *b, const Activation *f, Value *x) {
    if (f->op == OP_Identity)
        return plus_number(b, times_number(b, x, f->alpha), f->beta);
    if (f->op == OP_Tanh && f->parameters)
        return times_number(b, BUILD(b, Tanh, times_number(b, x, f->beta)), f->alpha);
    Attrs attrs = ATTRS(f->parameters > 0 ? attr_float(b->ir, "alpha", f->alpha) : NULL,
                        f->parameters > 1 ? attr_float(b->ir, "beta", f->beta) : NULL);
    return build_value(b, f->op, VALUES(x), attrs);
}

static Value *gate(const Cell *cell, int activation, Value *x, Value *more) {
    Builder *b = cell->b;
    double bound = node_float(cell->layer->node, "clip", 0);
    x = sum_of(b, x, more);
    if (node_attr(cell->layer->node, "clip"))
        x = BUILD(b, Clip, x, build_number_like(b, x, -bound), build_number_like(b, x, bound));
    return activate(b, &cell->activations[activation], x);
}

static Value *one_minus(Builder *b, Value *x) {
    return BUILD(b, Sub, build_number_like(b, x, 1), x);
}

/* Each takes the projected input of one step, and updates the states. */

static void step_rnn(Cell *cell, Value *x) {
    cell->states[0] =
        gate(cell, 0, x, combine(cell->b, OP_MatMul, cell->states[0], cell->recurrence));
}

static void step_gru(Cell *cell, Value *x) {
    Builder *b = cell->b;
    int64_t hidden = cell->layer->hidden;
    Value *h = cell->states[0], *gates[2], *recalled;
    const Node *parts = build_split(b, x, 1, INTS(2 * hidden, hidden));
    Value *both = gate(cell, 0, parts->outputs[0], combine(b, OP_MatMul, h, cell->recurrence));
    split_evenly(b, both, 1, 2, hidden, gates);
    Value *update = gates[0], *reset = gates[1];
    if (node_int(cell->layer->node, "linear_before_reset", 0)) {
        recalled = combine(b, OP_MatMul, h, cell->candidate_recurrence);
        recalled = combine(b, OP_Mul, reset, sum_of(b, recalled, cell->candidate_bias));
    } else {
        recalled = combine(b, OP_MatMul, combine(b, OP_Mul, reset, h), cell->candidate_recurrence);
        recalled = sum_of(b, recalled, cell->candidate_bias);
    }
    Value *candidate = gate(cell, 1, parts->outputs[1], recalled);
    Value *fresh = BUILD(b, Mul, one_minus(b, update), candidate);
    cell->states[0] = sum_of(b, fresh, combine(b, OP_Mul, update, h));
}

static void step_lstm(Cell *cell, Value *x) {
    enum { INPUT, OUTPUT, FORGET, CANDIDATE };
    Builder *b = cell->b;
    Value *sums[MOST_GATES], *c = cell->states[1];
    x = sum_of(b, x, combine(b, OP_MatMul, cell->states[0], cell->recurrence));
    split_evenly(b, x, 1, MOST_GATES, cell->layer->hidden, sums);
    Value *input = gate(cell, 0, sums[INPUT], combine(b, OP_Mul, cell->peepholes[INPUT], c));
    Value *forget =
        node_int(cell->layer->node, "input_forget", 0)
            ? one_minus(b, input)
            : gate(cell, 0, sums[FORGET], combine(b, OP_Mul, cell->peepholes[FORGET], c));
    Value *written = BUILD(b, Mul, input, gate(cell, 1, sums[CANDIDATE], NULL));
    c = sum_of(b, written, combine(b, OP_Mul, forget, c));
    Value *output = gate(cell, 0, sums[OUTPUT], combine(b, OP_Mul, cell->peepholes[OUTPUT], c));
    cell->states[0] = BUILD(b, Mul, output, activate(b, &cell->activations[2], c));
    cell->states[1] = c;
}

static Value *without_direction(Builder *b, Value *x) {
    return x ? build_squeeze(b, x, INTS(0)) : NULL;
}

static Value *transposed_weight(Builder *b, Value *weight) {
    return build_transpose(b, without_direction(b, weight), INTS(1, 0));
}

/* Fills in the cell, and returns the input of all steps times its weight, with the biases. */
static Value *prepare(Cell *cell, Value *const *inputs) {
    Builder *b = cell->b;
    int64_t hidden = cell->layer->hidden;
    Value *biases[2];
    split_evenly(b, without_direction(b, inputs[RNN_BIAS]), 0, 2, cell->layer->gates * hidden,
                 biases);
    split_evenly(b, without_direction(b, inputs[RNN_PEEPHOLES]), 0, 3, hidden, cell->peepholes);
    cell->states[0] = without_direction(b, inputs[RNN_HIDDEN]);
    cell->states[1] = without_direction(b, inputs[RNN_CELL]);
    cell->recurrence = transposed_weight(b, inputs[RNN_R]);
    if (cell->layer->node->op == OP_GRU) {
        const Node *parts = build_split(b, cell->recurrence, 1, INTS(2 * hidden, hidden));
        cell->recurrence = parts->outputs[0];
        cell->candidate_recurrence = parts->outputs[1];
        if (biases[1]) {
            parts = build_split(b, biases[1], 0, INTS(2 * hidden, hidden));
            Value *zeros = repeated(b, inputs[RNN_X]->type.dtype, (int)hidden, 0);
            biases[1] = build_concat(b, VALUES(parts->outputs[0], zeros), 0);
            cell->candidate_bias = parts->outputs[1];
        }
    }
    Value *projected = BUILD(b, MatMul, inputs[RNN_X], transposed_weight(b, inputs[RNN_W]));
    return sum_of(b, projected, sum_of(b, biases[0], biases[1]));
}

/* Keeps `x` for the sequences that have more than `step` steps. */
static Value *if_running(Builder *b, Value *lengths, int step, Value *x, Value *otherwise) {
    if (!lengths)
        return x;
    Value *runs = BUILD(b, Greater, lengths, build_number_like(b, lengths, step));
    return BUILD(b, Where, runs, x, otherwise ? otherwise : build_number_like(b, x, 0));
}

static void unroll_direction(Layer *layer, int direction, int steps, Value *const *inputs,
                             Value **outputs) {
    Builder *b = &layer->b;
    Op op = layer->node->op;
    void (*step)(Cell *, Value *) = op == OP_LSTM ? step_lstm : op == OP_GRU ? step_gru : step_rnn;
    Cell cell = {layer, b, .activations = layer->activations[direction]};
    Value *items[MOST_STEPS];
    Value *lengths = inputs[RNN_LENGTHS] ? build_unsqueeze(b, inputs[RNN_LENGTHS], INTS(1)) : NULL;
    split_evenly(b, prepare(&cell, inputs), 0, steps, 1, items);
    for (int i = 0; i < steps; i++) {
        int time = direction || layer->is_reversed ? steps - 1 - i : i;
        Value *before[] = {cell.states[0], cell.states[1]};
        step(&cell, build_squeeze(b, items[time], INTS(0)));
        items[time] =
            build_unsqueeze(b, if_running(b, lengths, time, cell.states[0], NULL), INTS(0));
        for (int j = 0; j < layer->states; j++)
            cell.states[j] = if_running(b, lengths, time, cell.states[j], before[j]);
    }
    outputs[0] = build_unsqueeze(b, build_concat(b, (Values){items, steps}, 0), INTS(1));
    for (int j = 0; j < layer->states; j++)
        outputs[1 + j] =
            build_unsqueeze(b, if_running(b, lengths, 0, cell.states[j], NULL), INTS(0));
}

static bool unroll(Node *node, const Attempt *attempt) {
    (void)attempt;
    Value *inputs[2][RNN_INPUTS], *outputs[2][RNN_OUTPUTS] = {0};
    int64_t steps = fixed_size(node_input(node, RNN_X), 0);
    Layer layer;
    if (steps < 1 || steps > MOST_STEPS || !read_layer(node, &layer))
        return false;
    split_directions(&layer, inputs);
    for (int direction = 0; direction < layer.directions; direction++)
        unroll_direction(&layer, direction, (int)steps, inputs[direction], outputs[direction]);
    return join_directions(&layer, outputs);
}

const Cure unrolling_cures[] = {
    FOR_RECURRENT("unroll-recurrent", unroll, 0),
    {0},
};
