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

/* Removes the nodes and initializers that no output depends on. */
void remove_dead_code(Graph *graph);
/* Removes whatever computed these values, as far as nothing else uses it. */
void remove_unused_producers(Ir *ir, Values values);
/* Drops the initializers that we made and then left unused. */
void remove_unused_constants(Graph *graph, bool only_new);

/* One sweep's memory of the values that it has passed. */
typedef struct Duplicates {
    Table nodes, constants;
} Duplicates;

/* Points the node at the first of each set of equal constants. */
void share_constants(Duplicates *seen, Node *node);
/* Replaces the node by an earlier one that computes the same. */
bool merge_duplicate(Duplicates *seen, Node *node);

/* Folding may grow a file by 5% or 1 MB, whichever is more. `file_bytes` counts the weights. */
void open_allowance(Ir *ir, uint64_t file_bytes);
/* Takes `growth` bytes, which may be negative, from the allowance if they are there. */
bool afford(Ir *ir, int64_t growth);
/* Notes a spent allowance in the model, so that a second run does not start a new one. */
void close_allowance(Ir *ir, Pb__Model *model);
/* The bytes that are saved when `user` stops reading this value. */
int64_t bytes_freed(const Value *value, const Node *user);

/* Whether `repair` would give this Resize constant sizes or scales. */
bool resize_can_be_pinned(const Node *node);

/* "x:batch,3,224,224" pins or renames the dimensions of an input. */
void set_input_shapes(Ir *ir, const char *const *specifications, size_t count);
