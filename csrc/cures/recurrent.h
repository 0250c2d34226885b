/* RNN, GRU and LSTM. */
#pragma once

#include "cures/cures.h"

enum {
    RNN_X,
    RNN_W,
    RNN_R,
    RNN_BIAS,
    RNN_LENGTHS,
    RNN_HIDDEN,
    RNN_CELL,
    RNN_PEEPHOLES,
    RNN_INPUTS
};
enum { RNN_OUTPUTS = 3, MOST_ACTIVATIONS = 3 };

typedef struct Activation {
    const char *name;
    Op op;          /* between the two numbers, for Affine and ScaledTanh */
    int parameters; /* 1 for alpha, and 2 for beta too */
    double alpha, beta;
} Activation;

typedef struct Layer {
    Node *node;
    Builder b;
    int64_t hidden;
    int gates, directions;
    int states; /* 2 with a cell */
    int activation_count;
    bool is_reversed;
    Activation activations[2][MOST_ACTIVATIONS];
} Layer;

/* False for the batch-first layout, and where an operand's shape is unknown or wrong. */
bool read_layer(Node *node, Layer *layer);
/* The inputs of each direction. They keep the axis of directions. */
void split_directions(Layer *layer, Value *inputs[2][RNN_INPUTS]);
/* Replaces the node by the outputs of each direction. */
bool join_directions(Layer *layer, Value *outputs[2][RNN_OUTPUTS]);

#define FOR_RECURRENT(name, apply, variants)                                                       \
    {OP_RNN, name, apply, variants}, {OP_GRU, name, apply, variants}, {                            \
        OP_LSTM, name, apply, variants                                                             \
    }
