/* How retype works.
 *
 * A retyped input is first cast back to its old type, which keeps the graph valid. Each value that
 * follows from it then gets a twin: a value in whatever type holds its numbers without that cast's
 * loss. Nodes whose result has a type of its own (casts, comparisons, lookups) read the twins. At
 * the end, twins that nothing reads go, and those that are read replace their originals.
 */
#pragma once

#include "ops/builder.h"
#include "ops/roles.h"
#include "surgery/retype.h"

/* The bounds count only for whole numbers. */
typedef struct Span {
    double low, high;
    bool is_whole;
} Span;

/* The best source of a value's numbers. */
typedef struct Exact {
    Value *value;           /* perhaps the value itself */
    const Tensor *constant; /* its elements if they are known, in the scratch arena */
    Span span;
} Exact;

typedef struct Trace {
    Exact twin;               /* without a value unless it follows from a retyped input */
    VEC(Value *) conversions; /* casts that all of its readers can see */
    uint32_t search;          /* the last that passed it */
} Trace;

/* A node that goes if nothing reads it in the end, and the one that may take its place. */
typedef struct Step {
    Node *node, *twin;
} Step;

typedef struct Doubt {
    Node *node;
    const char *text;
} Doubt;

enum { RUNTIME_COUNT = 2 };

typedef struct Retyper {
    Ir *ir;
    const struct Target *runtimes[RUNTIME_COUNT];
    VEC(Trace *) traces; /* by a value's id */
    VEC(Step) steps;
    VEC(Node *) watched;  /* casts whose loss would be our doing */
    VEC(Doubt) doubts;    /* worth telling if their node stays */
    VEC(Value *) orphans; /* they lost a reader */
    uint32_t searches;
} Retyper;

/* retype_numbers.c */

Span span_of_dtype(int dtype);
Span span_of_tensor(const Tensor *tensor);
Span span_union(Span a, Span b);
bool dtype_spans(int dtype, Span span);
bool dtype_holds(int dtype, const Exact *exact);
/* Returns whether the number stayed the same. */
bool convert_element(Tensor *to, const Tensor *from, int64_t index);
Tensor *convert_tensor(Arena *arena, const Tensor *from, int dtype);
/* What a cast to `dtype` does to numbers that it does not hold, as in "rounds values". */
const char *describe_loss(Arena *arena, const Exact *exact, int dtype);

/* retype_twins.c */

Trace *trace_of(Retyper *r, const Value *value);
/* Its twin, or else the value itself. */
Exact exact_of(Retyper *r, Value *value);
void set_twin(Retyper *r, Value *value, Value *twin, Span span);
/* Whether a retyped input reaches it, and whether its twin is then another value. */
bool is_followed(Retyper *r, const Value *value);
bool has_twin(Retyper *r, const Value *value);
/* Whether the twin has numbers that the value's own type lacks. */
bool loses_numbers(Retyper *r, const Value *value);
void add_step(Retyper *r, Node *node, Node *twin);
void change_operand(Retyper *r, Node *node, int index, Value *value);
/* A Cast that is watched, and goes if it stays unread. */
Value *add_cast(Retyper *r, Value *x, int dtype, Node *before);
/* The numbers in `dtype`, for `reader`. */
Value *convert_exact(Retyper *r, const Exact *exact, int dtype, Node *reader);
/* Puts a value of another type in this place among a graph's inputs or a node's outputs. The old
 * one becomes its cast. */
Value *split_value(Retyper *r, Value **place, int dtype, Span span);
Pb__ValueInfo *declaration_with(Ir *ir, const Pb__ValueInfo *declared, int dtype);
/* Chooses between each node and its twin, and removes what is left unread. */
void settle_twins(Retyper *r);

/* retype_operands.c */

/* The operands of a node that have one role, and so one type. */
typedef struct Operands {
    Exact *items; /* one for each input, without a value for the others */
    int count;
    int dtype, twin_dtype; /* as they are, and of the first twin, or 0 */
    bool loses;            /* whether `dtype` lacks some of their numbers */
} Operands;

Operands operands_of(Retyper *r, Node *node, Role role);
/* The types to try in turn, and then 0. Those that hold all operands come first. */
const int *common_dtypes(Retyper *r, const Operands *operands);
/* Whether the node, just inferred, is valid and onnxruntime has a kernel for its types. */
bool can_run(Retyper *r, Node *node);
/* A copy of the node that works in `dtype`, or NULL if that cannot run. */
Node *build_in_dtype(Retyper *r, Node *node, const Operands *operands, int dtype);
/* Likewise in the first of the common types that can. */
Node *build_in_common_dtype(Retyper *r, Node *node, const Operands *operands);
/* Makes the outputs of `twin` the twins of the node's. Without one, they are merely followed. */
void pair_nodes(Retyper *r, Node *node, Node *twin, Span span);

/* The walk, and its cases */

void carry_graph(Retyper *r, Graph *graph);
void carry_arithmetic(Retyper *r, Node *node, Role role);
void carry_comparison(Retyper *r, Node *node);
void carry_subgraphs(Retyper *r, Node *node);
/* Returns whether it did, which it does only where the body can use an exact argument. */
bool inline_for_twins(Retyper *r, Node *call);
/* Whether the numbers get to an operand with one of these roles, as far as twins could go. */
bool leads_to(Retyper *r, const Value *value, unsigned roles);
#define ROLE_BIT(role) (1U << (role))
