/* What a node does with the numbers of an operand, for following them through a graph. */
#pragma once

#include "ops/ops.h"

typedef enum Role {
    ROLE_NONE,
    ROLE_MOVES,    /* each result is an element of such an operand, or padding */
    ROLE_CASTS,    /* to the type of the output */
    ROLE_ROUNDS,   /* to a whole number */
    ROLE_OFFSETS,  /* adds or subtracts */
    ROLE_SCALES,   /* other arithmetic that whole numbers have too */
    ROLE_COMPARES, /* the result's type does not depend on theirs */
    ROLE_INDEXES,
    ROLE_MEASURES /* reads only the shape */
} Role;

/* ROLE_NONE for an omitted operand. */
Role operand_role(const Node *node, int index);

static inline int use_index(const Use *use) {
    return (int)(use - use->node->inputs);
}

/* Whether the inputs and results of its subgraphs or function mirror its own. */
bool node_passes_values(const Node *node);
/* For such a node: its function's body, or else its subgraphs. NULL past the last. */
Graph *node_inner_graph(const Node *node, int index);
/* The position among their results of the node's first output. */
static inline int first_result(const Node *node) {
    return node->op == OP_Loop;
}

/* The number up to which a floating-point type has every whole number. */
double largest_exact_integer(int dtype);
