/* Following one thing about a value, such as the size of an axis, back to where it arises.
 * The model has been inferred. Results live in its arena. */
#pragma once

#include "ir/dim_leaves.h"
#include "ops/ops.h"

typedef enum Aspect { ASPECT_AXIS, ASPECT_ELEMENT, ASPECT_RANK, ASPECT_DTYPE } Aspect;

/* For a sequence, the axes, rank and element type are those of its items. */
typedef struct Trait {
    const Value *value;
    Aspect aspect;
    int index; /* of the axis or element; -1 for no particular one */
    Dim leaf;  /* the part of a symbolic size that is being followed, or NULL */
} Trait;

typedef enum CauseKind {
#define CAUSE(id, name) CAUSE_##id,
#include "analysis/causes.def"
#undef CAUSE
} CauseKind;

typedef struct Step {
    Trait trait;
    const struct Step *later; /* toward the trait that was asked about */
} Step;

typedef struct Cause {
    CauseKind kind;
    const Step *root;
    const Node *node;   /* that lost or set the size; NULL for an input's own */
    const Node *via;    /* the node at fault in the computation of that node's operand, or NULL */
    const char *detail; /* or NULL */
} Cause;

typedef VEC(Cause) Causes;
typedef VEC(Trait) Traits;
typedef VEC(const Node *) Nodes;

/* Why the trait is unknown, or else where it comes from. The nearest causes come first. */
Causes trace_trait(Trait trait);
/* The faulty nodes that the value is computed from, leaving out branches that may never run. */
Nodes faults_before(const Value *value);
/* The sizes or element types that a faulty node cannot reconcile. */
Traits clashing_traits(const Node *node);

/* The type of the tensor itself, or of the tensors in a sequence or an optional. */
const Type *item_type(const Value *value);
/* The size of the axis or the element, or NULL. */
Dim trait_size(Trait trait);
/* "axis 1 of 'x'" */
const char *trait_text(Arena *arena, Trait trait);

typedef enum Disagreement {
    FILE_AGREES,
    FILE_IS_SILENT,
    FILE_IS_VAGUE,
    FILE_IS_WRONG
} Disagreement;

/* How the type that the file declares compares with the inferred one. */
Disagreement compare_declaration(const Value *value);
/* That type in the file's own words, or NULL. */
const char *declaration_text(Arena *arena, const Value *value);
