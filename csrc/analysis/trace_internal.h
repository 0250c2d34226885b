/* What the trace*.c files share. */
#pragma once

#include "analysis/trace.h"

typedef struct Tracer {
    Ir *ir;
    VEC(const Step *) steps; /* in the order in which they are found and taken */
    Table seen;
    const Step *current;
    Causes causes;
    VEC(Dim) probes;
} Tracer;

/* The current trait follows from this one. */
void follow(Tracer *tracer, Trait trait);
/* The current trait arises at `node`. */
void conclude(Tracer *tracer, CauseKind kind, const Node *node, const char *detail);

/* Steps over a node without subgraphs that has a rule and no fault. */
void step_over_operator(Tracer *tracer, const Node *node, Trait trait);
/* Steps from an output of an If, a loop or a call, and from an input of its graph. */
void step_into_graph(Tracer *tracer, const Node *node, Trait trait);
void step_out_of_graph(Tracer *tracer, const Node *owner, Trait trait);

/* Follows the trait's leaf to one of the node's inputs, if any holds it. */
bool follow_leaf(Tracer *tracer, const Node *node, Trait trait);
/* Where `value` holds the trait's leaf. Its `value` is NULL if nowhere. */
Trait find_leaf(const Value *value, Trait trait);
int output_index(const Value *value);
/* How many elements inference would track, or -1 if the value is not small and static. */
int tracked_count(const Value *value);
bool is_unknown_element(const Value *value, int index);

/* An axis or element of one of a node's inputs. */
typedef struct Operand {
    int input;
    Trait trait;
} Operand;

typedef VEC(Operand) Operands;
typedef bool (*TraitTest)(Trait trait);

/* The axes and tracked elements that pass the test, in the scratch arena. */
Operands operands_where(const Node *node, TraitTest test);
/* The symbol that `rerun` puts in place of its `index`th operand. */
Dim probe_symbol(Tracer *tracer, size_t index);
/* Runs the node's rule on a copy in the scratch arena, with a symbol in place of each operand. */
Node *rerun(Tracer *tracer, const Node *node, const Operand *operands, size_t count);
/* What the trait, which is about an output of the node, comes to in that copy. */
Dim size_with_probes(Tracer *tracer, Trait trait, const Operand *operands, size_t count);

/* Each operand that is tried on its own costs a run of the rule. */
enum { MAX_PROBED_OPERANDS = 64 };
