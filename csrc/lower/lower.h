/* Bringing every node to one opset, one version of its operator at a time. */
#pragma once

#include "ir/trial.h"
#include "ops/builder.h"

/* How to write GridSample where the opset lacks it. */
typedef enum Spelling {
    SPELLING_ANY, /* a custom one stays as it is; a standard one becomes com.microsoft */
    SPELLING_MICROSOFT,
    SPELLING_MMDEPLOY,
    SPELLING_MMCV,
    SPELLING_DECOMPOSE /* at any opset */
} Spelling;

typedef struct Goal {
    int opset;
    bool is_asked; /* by the user, rather than being the model's own */
    Spelling grid_sample;
} Goal;

typedef struct Outcome {
    bool changed;
    /* A line for each node that cannot be expressed, or NULL. The graph is then of no more use. */
    const char *refusals;
    int next_opset; /* the lowest one above the goal that may avoid them all; 0 if none does */
} Outcome;

/* The model has been inferred with input dimensions that may be 0. */
Outcome lower_model(Ir *ir, Goal goal);
/* Converts the nodes of a trial in a model that has the goal's opset. False if one is refused. */
bool lower_trial(const Trial *trial, Goal goal);

/* Takes a sound, inferred node across one change of its operator, and returns NULL, or why it
 * cannot. It has two ways:
 *
 * - Edit the node's inputs and attributes into the form on the other side. The driver then moves
 *   it there: it drops attributes that are missing there and hold their default, writes out those
 *   whose default differs, and trims unused outputs. Element types are checked only at the goal.
 * - Replace and remove the node. New nodes may be of any opset, and are converted in turn.
 *
 * A refusal abandons the whole conversion, so it may leave half-built nodes behind. */
typedef const char *(*Adapter)(Node *node, Goal goal);

/* A change of an operator that means more than the driver does by itself. */
typedef struct Lowering {
    Op op;
    int version;  /* the opset that made the change, or that introduced the operator */
    Adapter down; /* from that version; for an operator's first version, its decomposition */
    Adapter up;   /* to that version */
    /* For the docs. `lowest` is the lowest opset that a decomposition reaches, and otherwise 0.
     * `limits` says what `down` refuses, or is NULL. */
    int lowest;
    const char *limits;
} Lowering;

/* Rewrites a node, in the form of the goal's opset, that has an element type which the operator
 * does not take there. Returns false to leave it to a cast to a wider type. */
typedef struct Retyping {
    Op op;
    bool (*apply)(Node *node, Goal goal);
} Retyping;

/* Each ends with an empty row. */
#define FAMILY(name) extern const Lowering name##_lowerings[];
#include "lower/families.def"
#undef FAMILY
extern const Retyping retypings[];

const Lowering *find_lowering(Op op, int version);

/* Moves a node to the version before or after its own. Returns why it cannot, or NULL. */
const char *step_down(Node *node, Goal goal);
const char *step_up(Node *node, Goal goal);
/* Makes the element types of a node that has reached the goal valid there. Likewise. */
const char *settle_types(Node *node, Goal goal);
/* Likewise for types that are valid, but that old runtimes lack. Returns whether it replaced the
 * node; where there is no exact way round, the node stays. */
bool avoid_missing_kernel(Node *node, Goal goal);
/* What a Clip of opset 11 or later computes, from Max and Min. */
Value *build_clip_by_extremes(Builder *b, const Node *clip);
/* To a power of 1 or more. By squaring, so that it wraps around as a product of integers does. */
Value *build_whole_power(Builder *b, Value *base, int64_t exponent);
/* What a QuantizeLinear to 8 or 16 bits, or a DequantizeLinear, makes of `x`, as float32. NULL if
 * a rank that it needs is unknown. */
Value *build_linear_quantization(Builder *b, Node *node, Value *x);
/* Softmax or LogSoftmax over all of `axes` together. */
Value *build_softmax_from_reductions(Builder *b, Op op, Value *x, Ints axes);

/* Rewrites a pool or ConvTranspose that old runtimes read differently, even in the same version of
 * the operator, into a form on which all agree. Returns why it cannot, or NULL. */
const char *settle_windows(Node *node, Goal goal);

/* PyTorch writes DeformConv into models of opset 18, one before it exists. Makes such a node the
 * operator of opset 19. */
void recognize_early_deform_conv(Node *node);

bool is_grid_sample(const Node *node);
/* From any spelling to the one that the goal calls for. Likewise. */
const char *lower_grid_sample(Node *node, Goal goal);
/* To another custom spelling, or to standard operators, at any opset. False if it cannot. */
bool respell_grid_sample(Node *node, Spelling spelling);

/* Sets the IR version that the opset and the element types call for. */
void set_ir_version(Ir *ir);

/* For adapters */

/* Decompositions are written in this opset, whatever the goal. */
enum { DIALECT = 22 };

static inline Builder dialect_at(Node *node) {
    return (Builder){node_ir(node), node, DIALECT};
}

/* Replaces each output that is used by the value at its position, and removes the node. Returns
 * NULL, so that an adapter can end with `return replace_outputs(...)`. */
const char *replace_outputs(Node *node, Values values);

/* A reason with numbers or names in it. */
#define REASON(node, ...) arena_format(node_ir(node)->arena, __VA_ARGS__)

/* A constant list moves between input `index` and the attribute. An absent one stays absent. */
const char *input_to_attribute(Node *node, int index, const char *attribute);
const char *attribute_to_input(Node *node, const char *attribute, int index);
