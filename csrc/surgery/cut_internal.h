/* What the cut*.c files share. They read the whole model's IR, and assemble the part's message
 * from the original's nodes and tensors. */
#pragma once

#include "ops/ops.h"
#include "surgery/cut.h"

typedef VEC(Value *) ValueList;
typedef VEC(Pb__Node *) NodeMessages;
typedef VEC(Pb__Tensor *) TensorMessages;

/* What a value of the main graph is to the cut. */
typedef struct Role {
    bool is_given;      /* the part may take it as an input */
    bool is_result;     /* an output of the part */
    bool is_downstream; /* given, or computed from something that is */
    bool is_blocked;    /* it depends on an input of the model that is not given */
    bool is_needed;
    bool is_offered;                /* an error names it already */
    const struct StandIn *stand_in; /* how to get it without its producer, or NULL */
} Role;

typedef struct Cut {
    Ir *ir;
    Arena *arena;
    const CutRequest *request;
    Names *notes;
    Role *roles; /* by the value's id */
    ValueList inputs, outputs;
    VEC(Node *) nodes; /* those of the part, in reverse order */
    bool keeps_training;
} Cut;

#define NOTE(cut, ...)                                                                             \
    VEC_PUSH((cut)->arena, *(cut)->notes, arena_format((cut)->arena, __VA_ARGS__))
#define REFUSE(cut, ...) trap_fail((cut)->arena->trap, ONNXFIX_BAD_OPTION, __VA_ARGS__)

static inline Role *role_of(const Cut *cut, const Value *value) {
    return &cut->roles[value->id];
}

/* Whether the part computes the value as the model does. */
static inline bool is_carried_over(const Cut *cut, const Value *value) {
    const Role *role = role_of(cut, value);
    return role->is_needed && !role->is_given && !role->stand_in;
}

/* cut_sizes.c */

/* Where each size can be read among the given values. The model must be inferred. */
Table locate_sizes(const Cut *cut);
/* NULL unless each element is a known number, or one of these sizes. */
const struct StandIn *find_stand_in(const Cut *cut, const Table *sizes, const Value *value);
void need_stand_in(const Cut *cut, const struct StandIn *stand_in);
void write_stand_in(const Cut *cut, const Value *value, NodeMessages *nodes,
                    TensorMessages *tensors);

/* cut_types.c */

/* Sets the inputs, outputs and value_info. The model must be inferred. */
void declare_part(const Cut *cut, Pb__Graph *graph);
void infer_part(const Cut *cut, Ir *part);

/* cut_message.c */

Pb__Model *write_part(const Cut *cut);
/* A name that no value of the model has. */
char *unused_name(const Cut *cut, const char *stem, const char *suffix);
