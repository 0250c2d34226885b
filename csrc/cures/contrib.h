/* What the cures of onnxruntime's own operators share. */
#pragma once

#include "cures/cures.h"

#define UNFUSE "contrib-to-standard"

/* The only output of an operator, or NULL to decline. Its first `ranked` inputs have known ranks.
 */
typedef struct Formula {
    Op op;
    int ranked;
    Value *(*build)(Builder *b, Node *node);
} Formula;

/* One list of operators gives a file its formulas and its cures, which call its `unfuse`. */
#define FORMULA_ROW(op, ranked, build) {OP_##op, ranked, build},
#define CURE_ROW(op, ranked, build) {OP_##op, UNFUSE, unfuse, 0},

/* One of the formulas is for the node's operator. */
bool replace_by_formula(Node *node, const Formula *formulas);
/* Those of the node's attributes that the standard operator has too. */
Attrs attrs_for(Builder *b, const Node *node, Op op);
Value *plus_optional(Builder *b, Value *x, Value *addend);
