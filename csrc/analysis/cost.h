/* Multiply-accumulates, as products that are left unmultiplied so that none can overflow. */
#pragma once

#include "ops/ops.h"

/* A number, or else an expression over the input dimensions. */
typedef struct Factor {
    int64_t number;
    const char *expression;
} Factor;

typedef VEC(struct Cost) Costs;

/* The product of the factors, times the cost of the costliest body if there are any. */
typedef struct Cost {
    const char *node, *op;
    const char *problem; /* why this is less than the node's whole cost, or NULL */
    VEC(Factor) factors;
    VEC(Costs) bodies;
} Cost;

/* Of an inferred graph. Nodes that cost nothing are left out. */
Costs graph_costs(Graph *graph);

/* Adds the costs of a node that runs no subgraph. */
void add_operator_costs(Costs *costs, Node *node);
/* Adds an entry whose product is still 1. It stays valid until the next is added. */
Cost *cost_add(Costs *costs, const Node *node);
/* False, and the entry is unchanged, unless `size` follows from the input dimensions. */
bool cost_multiply(Cost *cost, Ir *ir, Dim size);

typedef struct AssumedSize {
    const char *name;
    int64_t size;
} AssumedSize;

typedef VEC(AssumedSize) AssumedSizes;

/* Infers the model. Where inputs were pinned, their former names stand for those numbers. */
void infer_pinned(Ir *ir);
/* Infers it again, with a typical size for each dynamic dimension of the inputs. Returns those. */
AssumedSizes infer_at_typical_sizes(Ir *ir);
