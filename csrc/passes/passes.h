/* Rewrites that keep a model's results, and the sweep that runs them. */
#pragma once

#include "ops/builder.h"

/* `apply` sees a sound node whose inputs and outputs are inferred. It either changes nothing and
 * returns false, or makes the graph simpler. It may edit or remove that node and insert nodes in
 * front of it; the sweep removes what that leaves unused, and visits the new nodes.
 *
 * Any input dimension may be 0 here, and two dimensions are equal only if `dim_equal` says so. */
typedef struct Rewrite {
    Op op;            /* ANY_OP for every operator that has a rule */
    const char *name; /* in the report */
    bool (*apply)(Node *node);
} Rewrite;

#define ANY_OP OP_COUNT

/* Each ends with an empty row. */
#define FAMILY(name) extern const Rewrite name##_rewrites[];
#include "passes/families.def"
#undef FAMILY

/* Runs every rewrite until none fires. */
void simplify(Ir *ir);
/* Runs only those that cure a finding. */
void repair(Ir *ir);

/* Applies the first rewrite that fires on this one node. Returns its name, or NULL. */
const char *rewrite_node(Node *node);
/* Replaces a sound node by its results, if they are known and the allowance covers them. */
bool fold_node(Node *node);

/* Keeps to what a Rewrite may do, and does the same if it is undone and called again. */
typedef bool (*Edit)(Node *node, void *context);
/* Takes the edit back if the model's target likes the result less. */
bool edit_unless_worse(Node *node, Edit edit, void *context);

/* Removes the nodes and initializers that no output depends on. */
void remove_dead_code(Graph *graph);
/* Removes whatever computed these values, as far as nothing else uses it. */
void remove_unused_producers(Ir *ir, Values values);
/* Training graphs and quantization annotations name initializers from outside the graph. */
bool may_be_named_elsewhere(const Graph *graph);
/* Drops the initializers that we made and then left unused. */
void remove_unused_constants(Graph *graph, bool only_new);

/* One sweep's memory of the values that it has passed. */
typedef struct Seen {
    Table nodes, constants;
    Table size_lists; /* values whose elements are known sizes, by those elements */
    Table sizes;      /* for each size, the first Shape that lists it */
} Seen;

/* Points the node at the first of each set of equal constants. */
void share_constants(Seen *seen, Node *node);
/* Replaces the node by an earlier one that computes the same. */
bool merge_duplicate(Seen *seen, Node *node);
void remember_node(Seen *seen, Node *node);
/* Replaces shape arithmetic by an earlier value that holds the same sizes, or by one node. */
bool reuse_sizes(Seen *seen, Node *node);
void remember_sizes(Seen *seen, Node *node);

/* Matching */

/* Replaces the node by `value`, unless an output's name would need an Identity in its place. */
bool bypass_node(Node *node, Value *value);
/* The node that makes input `index`, if it is a sound `op` whose only user is `node`. */
Node *exclusive_producer(const Node *node, int index, Op op);
/* Whether every element is the same known number. */
bool value_is_uniform(const Value *value, double *number);
bool value_is_all(const Value *value, double number);
/* Whether broadcasting `operand` against `x` certainly leaves the shape of `x`. */
bool broadcasts_into(const Type *operand, const Type *x);
/* Whether the node is element-wise, and broadcasts each input against the others. */
bool node_broadcasts(const Node *node);
/* The node that makes `value`, if it only reshapes. */
Node *reshaping_producer(const Value *value);
/* `x` in the shape of `to`, by one node without computed operands; NULL if there is none. */
Value *build_reshape_to(Builder *b, Value *x, const Type *to);
bool can_reshape_to(const Type *from, const Type *to);

/* Folding may grow a file by 5% or 1 MB, whichever is more. `file_bytes` counts the weights. */
void open_allowance(Ir *ir, uint64_t file_bytes);
/* Takes `growth` bytes, which may be negative, from the allowance if they are there. */
bool afford(Ir *ir, int64_t growth);
/* Notes a spent allowance in the model, so that a second run does not start a new one. */
void close_allowance(Ir *ir, Pb__Model *model);
/* The bytes that are saved when `user` stops reading this input. */
int64_t bytes_freed(const Node *user, int index);

/* Whether `repair` would give this Resize constant sizes or scales. */
bool resize_can_be_pinned(const Node *node);

/* "x:batch,3,224,224" pins or renames the dimensions of an input. */
void set_input_shapes(Ir *ir, const char *const *specifications, size_t count);
