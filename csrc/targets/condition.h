/* Conditions on a node, such as `rank(in0) != 4 and mode in ['linear', 'cubic']`. */
#pragma once

#include "ops/ops.h"

typedef enum DatumKind { UNKNOWN, NUMBER, WORD, LIST, OPERAND } DatumKind;

/* What an expression gives. Truth is a number. Zero-initialised, it is unknown. */
typedef struct Datum {
    DatumKind kind;
    double number;
    const char *word;
    const struct Datum *items;
    int count;
    const Value *operand; /* NULL if the node does not have it */
} Datum;

/* What a condition is about: a node, or else one input or output of the model. */
typedef struct Subject {
    Ir *ir;
    Node *node;
    const Value *value;
    const char *chip;
} Subject;

typedef enum FactKind {
    OF_NODE,    /* f(): gets nothing, and is unknown without a sound node */
    OF_OPERAND, /* f(in0): gets an operand that is present, each of a list in turn */
    OF_ITEM,    /* f(x): gets anything, each of a list in turn */
    OF_LIST     /* f(xs): gets a list; a single thing counts as a list of one */
} FactKind;

/* A function of the language. Its results may live in the scratch arena. */
typedef struct Fact {
    const char *name;
    FactKind kind;
    Datum (*find)(const Subject *subject, Datum argument);
} Fact;

extern const Fact common_facts[];

typedef struct Condition Condition;

/* Fails with ONNXFIX_BAD_OPTION. `operators` are the names whose attributes it may mention. */
const Condition *parse_condition(Arena *arena, const char *text, const char *operators);
/* True only if it is known to hold. */
bool condition_holds(const Condition *condition, const Subject *subject);

static inline Datum datum_number(double number) {
    return (Datum){.kind = NUMBER, .number = number};
}

static inline Datum datum_word(const char *word) {
    return (Datum){.kind = WORD, .word = word};
}

static inline Datum datum_list(const Datum *items, int count) {
    return (Datum){.kind = LIST, .items = items, .count = count};
}

static inline Datum *new_items(const Subject *subject, int64_t count) {
    return NEW_ARRAY(subject->ir->space.scratch, Datum, count);
}

/* Unknown unless the size is a number. */
Datum datum_size(Dim size);
/* A list is true if any item is. The result is 0, 1 or unknown. */
Datum datum_truth(Datum datum);
/* Whether the value does not depend on the elements of the model's inputs, as far as a short
 * search shows. */
bool is_fixed_value(const Value *value);
