/* What ONNX demands of a model's message, whatever its operators compute. The audit needs no graph,
 * so it also covers what cannot be imported, and functions that nothing calls. */
#pragma once

#include "ir/graph.h"

/* The codes under which flaws are reported. */
#define INVALID_MODEL "invalid-model"
#define INVALID_GRAPH "invalid-graph"
#define INVALID_NODE "invalid-node"
#define INVALID_TENSOR "invalid-tensor"
#define INVALID_FUNCTION "invalid-function"
#define MISSING_OPSET "missing-opset"
#define UNKNOWN_OPERATOR "unknown-operator"

typedef struct Flaw {
    const char *code, *message;
    onnxfix_severity severity;
    bool is_fixable;
    const Pb__Node *node; /* or NULL */
} Flaw;

typedef struct Audit {
    const Pb__Model *model; /* the one that was given, or a mended copy */
    VEC(Flaw) flaws;
    VEC(const char *) mends; /* a change's name for each */
    Map imports;             /* the model's Pb__OperatorSet for each domain */
    Table misfits;           /* the Pb__Node of those that break their signature */
} Audit;

/* Says whether flaws of this code are to be mended. */
typedef bool (*MendFilter)(const char *code, const void *user);

/* With a NULL filter nothing is mended. The given message never changes. Empties the scratch
 * arena. */
Audit *audit_model(TensorSpace space, const Pb__Model *model, MendFilter filter, const void *user);

bool audit_found_misfit(const Audit *audit, const Pb__Node *node);
/* 0 if the model does not import the domain. */
int64_t audit_version_of(const Audit *audit, const char *domain);

/* A node of no graph's list, with operands of unknown type, for what needs a Node to describe or
 * check a message. */
Node *node_stand_in(Arena *arena, Graph *graph, const Pb__Node *proto);
