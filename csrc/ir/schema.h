/* Operator names, and the signature of each version of the standard ones. */
#pragma once

#include "base/trap.h"

enum { OLDEST_OPSET = 7, NEWEST_OPSET = 29 };

#define MICROSOFT_DOMAIN "com.microsoft"

typedef enum Op {
    OP_Unknown,
#define OPCODE(name) OP_##name,
#include "ir/opcodes.def"
#undef OPCODE
    STANDARD_OP_END,
#define CONTRIB(id, ...) OP_##id,
#include "ir/contrib.def"
#undef CONTRIB
    OP_Call, /* of a function in the model */
    OP_COUNT
} Op;

enum {
    FORMAL_OPTIONAL = 1,
    FORMAL_HETEROGENEOUS = 2,
    FORMAL_TAKES_SEQUENCE = 4,
    FORMAL_TAKES_OPTIONAL = 8
};

typedef struct Formal {
    uint32_t dtypes;  /* a bit for each element type that a tensor may have here */
    uint8_t variable; /* formals with the same number have the same type */
    uint8_t flags;
} Formal;

typedef struct AttrSchema {
    const char *name;
    int type;
    bool required, has_default;
    double number;
    const char *string;
} AttrSchema;

typedef struct Schema {
    Op op;
    int since;
    bool deprecated;
    int min_inputs, max_inputs, min_outputs, max_outputs;
    int input_count;
    const Formal *inputs;
    int output_count;
    const Formal *outputs;
    int attr_count;
    const AttrSchema *attrs;
} Schema;

bool is_standard_domain(const char *domain);
Op op_named(const char *domain, const char *name);
const char *op_name(Op op);
const char *op_domain(Op op);

static inline bool op_is_standard(Op op) {
    return op > OP_Unknown && op < STANDARD_OP_END;
}

/* The version that `opset` selects; NULL if there is none, or none that we know. */
const Schema *schema_at(Op op, int opset);
/* A signature that is only checked: of ai.onnx.ml and ONNX's other domains, or of an opset before
 * OLDEST_OPSET. Its `op` is OP_Unknown. NULL if there is none. */
const Schema *other_schema_at(const char *domain, const char *name, int64_t version);
/* The last version that we know of one of ONNX's own domains; 0 for any other domain. */
int newest_version_of(const char *domain);
/* The next version of the same operator, or NULL. */
const Schema *schema_after(const Schema *schema);
/* The first opset that has the operator. */
int op_since(Op op);

/* A variadic formal answers for every index from its own on. */
const Formal *schema_input(const Schema *schema, int index);
const Formal *schema_output(const Schema *schema, int index);
const AttrSchema *schema_attr(const Schema *schema, const char *name);

static inline bool formal_takes(const Formal *formal, int dtype) {
    return dtype > 0 && dtype < 32 && (formal->dtypes >> dtype & 1);
}

/* The oldest IR version that may carry the opset. */
int ir_version_for(int opset);
/* Likewise for an element type; INT32_MAX for one that we do not know. */
int ir_version_for_dtype(int dtype);
