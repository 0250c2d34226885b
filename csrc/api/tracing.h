/* What `onnxfix explain` finds out about values, as plain text that outlives the IR. */
#pragma once

#include "api/model.h"
#include "api/words.h"

/* All NULL if there is no node. */
typedef struct Place {
    const char *node, *op, *module, *source;
} Place;

typedef struct Hop {
    const char *node, *op;
} Hop;

typedef VEC(struct Trail) Trails;

typedef struct Trail {
    const char *kind;     /* from analysis/causes.def */
    const char *value;    /* that was asked about */
    const char *question; /* "axis", "rank", "dtype", "element" or "conflict" */
    int index;            /* of the axis or element */
    const char *size;     /* NULL if it is unknown */
    int64_t bound;        /* on an unknown size, or -1 */
    const char *root_value, *root_trait, *root_size;
    const char *operand; /* from which the node takes the size, if it does */
    const char *detail;
    Place place, via;
    VEC(Hop) path;
    Trails sides; /* of a conflict */
} Trail;

typedef struct Account {
    const char *value, *type, *dtype;
    const char **shape; /* NULL if the rank is unknown; a NULL size is unknown */
    int rank;
    Place place;
    int disagreement; /* a Disagreement of analysis/trace.h */
    const char *declared;
    Trails causes;
} Account;

typedef VEC(Account) Accounts;

typedef struct ExplainCall {
    Words names;  /* of values or nodes */
    Arena *arena; /* for the accounts */
    Accounts *accounts;
} ExplainCall;

void run_explain(onnxfix_model *model, const void *call);

typedef struct ScreenCall {
    Arena *arena; /* for the names */
    Names *names;
} ScreenCall;

/* Lists the outputs that need an explanation. Tracing them all could take quadratic memory. */
void run_screen_outputs(onnxfix_model *model, const void *call);
