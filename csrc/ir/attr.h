/* Attributes are immutable messages that nodes may share. */
#pragma once

#include "ir/graph.h"

enum {
    ATTR_FLOAT = 1,
    ATTR_INT = 2,
    ATTR_STRING = 3,
    ATTR_TENSOR = 4,
    ATTR_GRAPH = 5,
    ATTR_FLOATS = 6,
    ATTR_INTS = 7,
    ATTR_STRINGS = 8,
    ATTR_TENSORS = 9,
    ATTR_GRAPHS = 10,
    ATTR_SPARSE_TENSOR = 11,
    ATTR_SPARSE_TENSORS = 12,
    ATTR_TYPE_PROTO = 13,
    ATTR_TYPE_PROTOS = 14
};

/* A borrowed list. `items` is NULL if it is absent or unknown, and set if it is merely empty. */
typedef struct Ints {
    const int64_t *items;
    int count;
} Ints;

#define INTS(...)                                                                                  \
    ((Ints){(const int64_t[]){__VA_ARGS__}, (int)COUNT_OF(((const int64_t[]){__VA_ARGS__}))})

static inline int64_t ints_at(Ints ints, int index, int64_t fallback) {
    return ints.items && index < ints.count ? ints.items[index] : fallback;
}

Attr node_attr(const Node *node, const char *name);
int64_t node_int(const Node *node, const char *name, int64_t fallback);
double node_float(const Node *node, const char *name, double fallback);
Ints node_ints(const Node *node, const char *name);
const char *node_string(const Node *node, const char *name, const char *fallback);

static inline bool node_string_is(const Node *node, const char *name, const char *fallback,
                                  const char *expected) {
    return same_string(node_string(node, name, fallback), expected);
}

/* Adds the attribute, or replaces the one of the same name. */
void node_set_attr(Node *node, Attr attr);
void node_remove_attr(Node *node, const char *name);

/* `name` is not copied. */
Attr attr_int(Ir *ir, const char *name, int64_t value);
Attr attr_float(Ir *ir, const char *name, double value);
Attr attr_ints(Ir *ir, const char *name, Ints values);
Attr attr_string(Ir *ir, const char *name, const char *value);
Attr attr_tensor(Ir *ir, const char *name, Tensor *value);
/* The schema has a default. */
Attr attr_default(Ir *ir, const AttrSchema *schema);

/* A number, string or list that is absent has its default, but a message has none. */
static inline bool attr_lacks_message(Attr attr) {
    return (attr->type == ATTR_TENSOR && !attr->t) || (attr->type == ATTR_GRAPH && !attr->g) ||
           (attr->type == ATTR_SPARSE_TENSOR && !attr->sparse_tensor) ||
           (attr->type == ATTR_TYPE_PROTO && !attr->tp);
}

/* True only if they certainly hold the same. */
bool attr_equal(Ir *ir, Attr a, Attr b);
uint64_t attr_hash(Ir *ir, Attr attr);
bool attr_is_default(Attr attr, const AttrSchema *schema);
