/* Tables of formulas for elementwise operators, and the pieces that they share. */
#pragma once

#include "cures/cures.h"

typedef enum Domain {
    FOR_ANY_TYPE,
    FOR_SIGNED,     /* floats and signed integers */
    FOR_FLOATS,     /* computed in the node's own type */
    FOR_WIDE_FLOATS /* the first input and the result are cast, if narrower than float32 */
} Domain;

typedef struct Formula {
    Op op;
    Domain domain;
    /* `x` is the first input. The builder is in the dialect. NULL declines. */
    Value *(*build)(Builder *b, const Node *node, Value *x);
} Formula;

enum { MOST_FORMULAS = 6 }; /* for one operator in one table */

/* Replaces the node by its operator's formula number `variant`. The table ends in an empty row. */
bool apply_formula(Node *node, const Formula *rows, int variant);

/* By Mul, which more runtimes have than Neg. */
Value *negated(Builder *b, Value *x);
Value *number_over(Builder *b, double number, Value *x);
Value *clipped(Builder *b, Value *x, double least, double most);
/* 1 where the float `x` is above 0, else 0, without a comparison. NaN stays. */
Value *step_above_zero(Builder *b, Value *x);
/* log(1 + x), accurate near 0, without a comparison. */
Value *log_of_one_plus(Builder *b, Value *x);
/* Whether `operand` is one number throughout, and leaves the shape of `x` as it is. */
bool acts_as_number(const Value *operand, const Value *x, double *number);
/* Whether the result is made a whole number next, so that its last bit may decide between two. */
bool is_rounded_next(const Node *node);
/* The output of a node that was just built, as a constant if it can be folded. */
Value *folded(Builder *b, Value *fresh);
/* `x` with leading axes of size 1. Its rank is known. */
Value *raised_to_rank(Builder *b, Value *x, int rank);
/* Gives each of the operands the shape that they broadcast to. */
void expand_together(Builder *b, Value **operands, int count);

/* The obstacles of a node before it is written another way. Without them, there is no use in it. */
Obstacles obstacles_to_spelling(Node *node, const Attempt *attempt);
/* Whether the node is rid of one of them. This keeps the search from combining spellings that
 * have nothing to do with the obstacle. */
bool sheds_obstacle(Node *node, const Attempt *attempt, Obstacles before);
