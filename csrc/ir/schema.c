#include "ir/schema.h"

#include "base/text.h"
#include "ir/dtype.h"

typedef struct OpName {
    const char *domain, *name;
} OpName;

static const OpName names[OP_COUNT] = {
#define OPCODE(name) [OP_##name] = {"", #name},
#include "ir/opcodes.def"
#define CONTRIB(id, domain, name, ...) [OP_##id] = {domain, name},
#include "ir/contrib.def"
};

enum {
    O = FORMAL_OPTIONAL,
    H = FORMAL_HETEROGENEOUS,
    S = FORMAL_TAKES_SEQUENCE,
    P = FORMAL_TAKES_OPTIONAL,
    MANY = INT32_MAX
};
/* clang-format off */
#define NONE 0, NULL
#define FORMALS(count, ...) count, (const Formal[]){__VA_ARGS__}
#define ATTRS(count, ...) count, (const AttrSchema[]){__VA_ARGS__}
/* clang-format on */

/* Sorted by operator, then by version. */
static const Schema schemas[] = {
#include "ir/schemas.def"
};

typedef struct OtherSchema {
    const char *domain, *name;
    Schema schema;
} OtherSchema;

/* The versions of an operator ascend. */
static const OtherSchema other_schemas[] = {
#include "ir/other_schemas.def"
};

bool is_standard_domain(const char *domain) {
    return is_blank(domain) || strcmp(domain, "ai.onnx") == 0;
}

static Op contrib_named(const char *domain, const char *name) {
    for (int op = STANDARD_OP_END + 1; op < OP_Call; op++)
        if (same_string(names[op].name, name) && same_string(names[op].domain, domain))
            return (Op)op;
    return OP_Unknown;
}

Op op_named(const char *domain, const char *name) {
    if (!is_standard_domain(domain))
        return contrib_named(domain, name);
    for (int low = OP_Unknown + 1, high = STANDARD_OP_END; name && low < high;) {
        int middle = (low + high) / 2;
        int order = strcmp(name, names[middle].name);
        if (order == 0)
            return (Op)middle;
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return contrib_named("", name);
}

const char *op_name(Op op) {
    return names[op].name;
}

const char *op_domain(Op op) {
    return names[op].domain;
}

/* The index of the first row that sorts after (op, opset). */
static size_t row_after(Op op, int opset) {
    size_t low = 0, high = COUNT_OF(schemas);
    while (low < high) {
        size_t middle = (low + high) / 2;
        const Schema *row = &schemas[middle];
        if (row->op < op || (row->op == op && row->since <= opset))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const Schema *schema_at(Op op, int opset) {
    size_t row = row_after(op, opset);
    return opset <= NEWEST_OPSET && row > 0 && schemas[row - 1].op == op ? &schemas[row - 1] : NULL;
}

int newest_version_of(const char *domain) {
    static const struct {
        const char *name;
        int newest;
    } domains[] = {
#include "ir/domains.def"
    };
    for (size_t i = 0; i < COUNT_OF(domains); i++)
        if (same_string(domains[i].name, is_standard_domain(domain) ? "" : domain))
            return domains[i].newest;
    return 0;
}

const Schema *other_schema_at(const char *domain, const char *name, int64_t version) {
    if (is_standard_domain(domain)) {
        if (version >= OLDEST_OPSET)
            return NULL;
        domain = "";
    }
    if (version > newest_version_of(domain))
        return NULL;
    const Schema *found = NULL;
    for (const OtherSchema *row = other_schemas; row < other_schemas + COUNT_OF(other_schemas);
         row++)
        if (row->schema.since <= version && same_string(row->name, name) &&
            same_string(row->domain, domain))
            found = &row->schema;
    return found;
}

const Schema *schema_after(const Schema *schema) {
    const Schema *next = schema + 1;
    return next < schemas + COUNT_OF(schemas) && next->op == schema->op ? next : NULL;
}

int op_since(Op op) {
    return op_is_standard(op) ? schemas[row_after(op, 0)].since : 0;
}

const Formal *schema_input(const Schema *schema, int index) {
    if (index >= schema->max_inputs)
        return NULL;
    return &schema->inputs[index < schema->input_count ? index : schema->input_count - 1];
}

const Formal *schema_output(const Schema *schema, int index) {
    if (index >= schema->max_outputs)
        return NULL;
    return &schema->outputs[index < schema->output_count ? index : schema->output_count - 1];
}

const AttrSchema *schema_attr(const Schema *schema, const char *name) {
    for (int i = 0; i < schema->attr_count; i++)
        if (same_string(schema->attrs[i].name, name))
            return &schema->attrs[i];
    return NULL;
}

int ir_version_for(int opset) {
    static const struct {
        int first_opset, ir_version;
    } releases[] = {{28, 14}, {25, 13}, {24, 12}, {23, 11}, {21, 10}, {19, 9},
                    {15, 8},  {12, 7},  {11, 6},  {10, 5},  {9, 4}};
    for (size_t i = 0; i < COUNT_OF(releases); i++)
        if (opset >= releases[i].first_opset)
            return releases[i].ir_version;
    return 3;
}

int ir_version_for_dtype(int dtype) {
    static const struct {
        int last_dtype, ir_version;
    } additions[] = {{DT_BFLOAT16 - 1, 3},
                     {DT_BFLOAT16, 4},
                     {20, 9},
                     {22, 10},
                     {23, 11},
                     {24, 12},
                     {26, 13},
                     {28, 14}};
    for (size_t i = 0; i < COUNT_OF(additions); i++)
        if (dtype <= additions[i].last_dtype)
            return additions[i].ir_version;
    return INT32_MAX;
}
