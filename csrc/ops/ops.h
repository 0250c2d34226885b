/* The operator table, and what its rules are written with.
 *
 * Each family has a file that ends in its rows; families.def lists the files. A rule runs only on
 * a node that fits its schema, so required inputs and attributes are there and of the right type.
 * Outside ai.onnx that holds for output 0 and for the inputs that contrib.def requires.
 * Nothing else may be trusted: ranks, axes, list lengths and sizes all come from the file.
 */
#pragma once

#include "base/checked.h"
#include "base/limits.h"
#include "ir/attr.h"

/* Resident inputs (NULL where omitted), and zeroed outputs of the inferred shapes. */
typedef struct Eval {
    Node *node;
    Arena *scratch;
    const Tensor **in;
    Tensor **out;
} Eval;

enum {
    /* Two runs may differ, so it is neither folded nor merged with its twin. */
    RULE_RANDOM = 1,
    /* `evaluate` only moves elements from the inputs that have the output's type variable, so it
     * serves for any element type, symbolic ones included. */
    RULE_MOVES = 2,
    /* The output is the first input's elements in the same order; it needs no `evaluate`. */
    RULE_RESHAPES = 4,
    /* Each output element depends on the input elements at its own position, after broadcasting. */
    RULE_ELEMENTWISE = 8,
    /* Runtimes match these nodes as patterns, so rewrites leave them where they are. */
    RULE_QUANTIZES = 16
};

typedef struct OpRule {
    Op op;
    unsigned flags;
    /* Sets the outputs' shapes. Element types come from the schema where it determines them. */
    void (*infer)(Node *node);
    /* Computes outputs from constant inputs, or returns false to decline. */
    bool (*evaluate)(Eval *eval);
    /* Fills a DT_SYMBOLIC output from inputs that are known only in part; see `in_symbols`. */
    void (*propagate)(Node *node, Tensor *out);
} OpRule;

/* Each ends with an empty row. */
#define FAMILY(name) extern const OpRule name##_rules[];
#include "ops/families.def"
#undef FAMILY

void install_rules(Ir *ir);

static inline bool node_has_flag(const Node *node, unsigned flag) {
    const OpRule *rule = node_ir(node)->rules[node->op];
    return rule && (rule->flags & flag);
}

/* Running inference */

/* Infers the whole model, with dimensions from a new pool; see DimPool for `smallest_input`. */
void infer_model(Ir *ir, int smallest_input);
/* Gives the main graph's inputs their declared types. */
void infer_inputs(Ir *ir);
/* The graph's inputs already have their types. Empties the scratch arena. */
void infer_graph(Graph *graph);
void infer_initializers(Graph *graph);
void infer_node(Node *node);
/* The type that the file declares, as far as it can be believed. */
Type declared_type(const Value *value, bool with_sizes);
/* Gives a value of unknown type the element type that its readers force on it, if any. */
void type_plugin_output(Value *value);
/* Gives each NULL dimension of a tensor a fresh one. */
void complete_type(Ir *ir, Type *type);
/* Marks the node as faulty if it breaks its schema. */
void check_signature(Node *node);
/* Likewise for the types of an inferred node's results, which inference only describes. */
void check_results(Node *node);
/* For an operator of contrib.def: checks its required operands, and sets its element types. */
void apply_contrib_signature(Node *node);
/* Sets `known` on small outputs whose elements follow from what is known of the inputs. */
void track_elements(Node *node);
/* Results in the scratch arena, or NULL if an input is not known or the operator declines. */
Tensor **evaluate_node(Node *node);

/* Marks the node as contradictory. The first fault stays, and the outputs lose their shapes. */
void node_fault(Node *node, Fault fault, const char *format, ...) PRINTF_LIKE(3, 4);
/* A shape fault that shows the types of all inputs after `problem`. */
void shape_conflict(Node *node, const char *problem);

/* Reading inputs. An omitted input is simply unknown. Lists live in the scratch arena. */

typedef struct DimList {
    Dim *items; /* NULL if not even the length is known; otherwise single items may be */
    int count;
} DimList;

const Type *in_type(const Node *node, int index);
int in_rank(const Node *node, int index); /* -1 if unknown */
/* A negative axis counts from the end. NULL if the rank is unknown or too small. */
Dim in_dim(const Node *node, int index, int axis);
/* Whether the rank is known and within bounds. A rank out of bounds is a fault. */
bool require_rank(Node *node, int index, int lowest, int highest);

/* The resident elements, concrete or DT_SYMBOLIC, or NULL. */
const Tensor *value_elements(const Value *value);
/* The concrete elements, read from the file if need be, or NULL. Meant for small operands. */
const Tensor *value_tensor(const Value *value);
/* Whether the value is one known element, whatever its rank. */
bool value_scalar(const Value *value, double *number);
DimList value_list(const Value *value);
Ints value_ints(const Value *value);
/* The only element of an integer input. */
Dim in_scalar(const Node *node, int index);
/* A DT_SYMBOLIC view, with unknown elements where need be. NULL unless small and static. */
const Tensor *in_symbols(const Node *node, int index);

/* A list that is an attribute in old opsets and input `index` in new ones. */
bool node_has_list(const Node *node, const char *attribute, int index);
Ints node_list(const Node *node, const char *attribute, int index);
DimList node_dim_list(const Node *node, const char *attribute, int index);

/* Makes an axis non-negative. One that is out of range is a fault, and gives -1. */
int resolve_axis(Node *node, int64_t axis, int rank);
/* Marks each axis in `chosen`, which has MAX_RANK entries. False after a fault. */
bool resolve_axes(Node *node, Ints axes, int rank, bool *chosen);

/* Writing outputs. An omitted output is ignored. */

/* The dimensions to fill in. Those left NULL become fresh. */
Dim *out_dims(Node *node, int index, int rank);
/* Copies `dims`. */
void out_shape(Node *node, int index, int rank, const Dim *dims);
#define OUT_SHAPE(node, index, ...)                                                                \
    out_shape(node, index, (int)COUNT_OF(((const Dim[]){__VA_ARGS__})), (const Dim[]){__VA_ARGS__})
/* The shape of input 0 with another size along `axis`. An axis out of range is a fault. */
void out_resized(Node *node, int index, int64_t axis, Dim size);
void out_shape_like(Node *node, int index, const Type *type);
void out_dtype(Node *node, int index, int64_t dtype);
void out_type(Node *node, int index, Type type);

static inline Dim dim_of(const Node *node, int64_t value) {
    return dim_constant(node_ir(node)->dims, value);
}

/* An attribute that holds a size. NULL if it is absent or not positive. */
Dim attr_dim(const Node *node, const char *name);

/* Two sizes that the operator needs to be equal: the better known, or a fault. */
Dim merge_dims(Node *node, Dim a, Dim b, const char *problem);
/* The shape after broadcasting, with `a`'s element type; a fault if there is none. */
Type broadcast_types(Node *node, const Type *a, const Type *b);

/* Rules that several families share */

void infer_like_input(Node *node); /* output 0 has the shape of input 0 */
void infer_broadcast(Node *node);  /* output 0 has the broadcast shape of all inputs */

/* Output size of a convolution or pooling, with the node's strides, dilations and padding. */
Dim window_output(Node *node, int spatial_axis, int spatial_rank, Dim size, Dim kernel);
/* Conv's shape rule, for operators whose weight is another input. */
void infer_convolution(Node *node, int weight_index);
/* Concat's rule, over every `step`th input from `first` on. */
void infer_concat_of(Node *node, int first, int step);
/* Gemm's rule, for operators whose right side is another input. */
void infer_gemm_of(Node *node, int right_index);
/* The rules of LSTM and of LayerNormalization. */
void infer_recurrent(Node *node);
void infer_layer_normalization(Node *node);
/* Gather's result. Returns its dimensions, or none if they are unknown. */
DimList out_gathered(Node *node, int64_t given_axis);
/* MatMul's result. */
void infer_product_of(Node *node, const Type *a, const Type *b);

/* What a Slice does to one axis, after clamping. A NULL member is unknown. */
typedef struct SliceAxis {
    Dim start, length;
    int64_t step; /* 0 if unknown */
} SliceAxis;
/* Fills one entry for each axis of the input. False if the rank or the axes are unknown. */
bool slice_axes(Node *node, SliceAxis *axes);
/* Fills `begins` and `ends` for each axis of the input, likewise. */
bool pad_amounts(Node *node, Dim *begins, Dim *ends);
/* Of a sound Loop. NULL if its condition may end it early. */
Dim loop_trip_count(const Node *node);
/* Whether a Reshape without `allowzero` fails in any run where this entry of its shape is 0. */
bool reshape_never_copies(const Node *node, int axis);
/* The permutation of a sound Transpose whose input has a known rank. */
Ints transpose_order(const Node *node);
/* Whether the items of a SplitToSequence lack the axis. */
bool split_drops_axis(const Node *node);
/* Marks the axes that a Reduce operator reduces. False if they are unknown. */
bool reduced_axes(Node *node, bool *reduced);

/* Evaluating */

void contiguous_strides(const Tensor *tensor, int64_t *strides);
/* Fills `out` in order from `in`, stepping by `strides` elements along `dims`. */
void copy_strided(Tensor *out, const Tensor *in, int64_t offset, int rank, const int64_t *dims,
                  const int64_t *strides);
void copy_elements(Tensor *out, int64_t to, const Tensor *in, int64_t from, int64_t count);
/* Whether `in` broadcasts to the shape of `like` without enlarging it. */
bool broadcasts_to(const Tensor *in, const Tensor *like);
/* `in` with as many elements as `like`, or with one, so that `index % count` reads it. */
const Tensor *broadcast_elements(Arena *scratch, const Tensor *in, const Tensor *like);
void expand_into(Tensor *out, const Tensor *in);
/* The product of the dimensions from `first` up to, but without, `end`. */
int64_t span_of(const Tensor *tensor, int first, int end);
