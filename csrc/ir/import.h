/* From messages to the IR. Nodes are sorted on the way. */
#pragma once

#include "ir/graph.h"

/* A node in the domain "onnxfix.opset<N>" is the standard operator as opset N defines it. */
#define PINNED_DOMAIN_PREFIX "onnxfix.opset"

/* Fails with ONNXFIX_INVALID_GRAPH unless every value is defined once and there is no cycle. */
Ir *ir_import(TensorSpace space, const Pb__Model *proto);

/* What an import has passed over, in functions too once inference has instantiated them. */
typedef struct Damage {
    bool is_found;
    VEC(Node *) cycles; /* a node of each */
} Damage;

/* Goes on where `ir_import` fails: a value that is undefined, or that closes a cycle, is read as
 * one of unknown type, and a second definition stays unused. Such a graph is only fit to be
 * checked. */
Ir *ir_import_damaged(TensorSpace space, const Pb__Model *proto, Damage *damage);

/* The called function's nodes, with the call's attributes put in and inputs of their own. An
 * input that the call omits is NULL. Returns NULL past MAX_CALL_DEPTH or MAX_FUNCTION_NODES. */
Graph *ir_instantiate(Node *call);
