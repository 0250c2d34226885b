#include "ir/attr.h"

static int attr_index(const Node *node, const char *name) {
    for (int i = 0; i < node->attr_count; i++)
        if (same_string(node->attrs[i]->name, name))
            return i;
    return -1;
}

Attr node_attr(const Node *node, const char *name) {
    int index = attr_index(node, name);
    return index < 0 ? NULL : node->attrs[index];
}

int64_t node_int(const Node *node, const char *name, int64_t fallback) {
    Attr attr = node_attr(node, name);
    return attr ? attr->i : fallback;
}

double node_float(const Node *node, const char *name, double fallback) {
    Attr attr = node_attr(node, name);
    return attr ? attr->f : fallback;
}

Ints node_ints(const Node *node, const char *name) {
    static const int64_t none[1];
    Attr attr = node_attr(node, name);
    if (!attr || attr->n_ints > INT32_MAX)
        return (Ints){NULL, 0};
    return (Ints){attr->n_ints ? attr->ints : none, (int)attr->n_ints};
}

const char *node_string(const Node *node, const char *name, const char *fallback) {
    Attr attr = node_attr(node, name);
    return attr ? arena_substring(node_ir(node)->arena, attr->s.data, attr->s.len) : fallback;
}

void node_set_attr(Node *node, Attr attr) {
    int index = attr_index(node, attr->name);
    if (index < 0) {
        Attr *attrs = NEW_ARRAY(node_ir(node)->arena, Attr, node->attr_count + 1);
        for (int i = 0; i < node->attr_count; i++)
            attrs[i] = node->attrs[i];
        node->attrs = attrs;
        index = node->attr_count++;
    }
    node->attrs[index] = attr;
}

void node_remove_attr(Node *node, const char *name) {
    int kept = 0;
    for (int i = 0; i < node->attr_count; i++)
        if (!same_string(node->attrs[i]->name, name))
            node->attrs[kept++] = node->attrs[i];
    node->attr_count = kept;
}

static Pb__Attribute *attr_new(Ir *ir, const char *name, int type) {
    Pb__Attribute *attr = NEW(ir->arena, Pb__Attribute);
    pb__attribute__init(attr);
    attr->name = (char *)name;
    attr->has_type = true;
    attr->type = type;
    return attr;
}

Attr attr_int(Ir *ir, const char *name, int64_t value) {
    Pb__Attribute *attr = attr_new(ir, name, ATTR_INT);
    attr->has_i = true;
    attr->i = value;
    return attr;
}

Attr attr_float(Ir *ir, const char *name, double value) {
    Pb__Attribute *attr = attr_new(ir, name, ATTR_FLOAT);
    attr->has_f = true;
    attr->f = (float)value;
    return attr;
}

Attr attr_ints(Ir *ir, const char *name, Ints values) {
    Pb__Attribute *attr = attr_new(ir, name, ATTR_INTS);
    attr->n_ints = (size_t)values.count;
    attr->ints = COPY_ARRAY(ir->arena, int64_t, values.items, values.count);
    return attr;
}

Attr attr_string(Ir *ir, const char *name, const char *value) {
    Pb__Attribute *attr = attr_new(ir, name, ATTR_STRING);
    attr->has_s = true;
    attr->s = (ProtobufCBinaryData){strlen(value), (uint8_t *)arena_string(ir->arena, value)};
    return attr;
}

Attr attr_tensor(Ir *ir, const char *name, Tensor *value) {
    Pb__Attribute *attr = attr_new(ir, name, ATTR_TENSOR);
    attr->t = tensor_to_proto(ir->space, value);
    attr->t->name = NULL;
    return attr;
}

static bool same_bytes(const void *a, size_t a_size, const void *b, size_t b_size) {
    return a_size == b_size && (!a_size || memcmp(a, b, a_size) == 0);
}

bool attr_equal(Ir *ir, Attr a, Attr b) {
    if (!a || !b || a->type != b->type)
        return false;
    TensorSpace scratch = {ir->space.scratch, ir->space.scratch, ir->space.store};
    switch (a->type) {
    case ATTR_INT:
        return a->i == b->i;
    case ATTR_FLOAT:
        return same_bytes(&a->f, sizeof a->f, &b->f, sizeof b->f);
    case ATTR_STRING:
        return same_bytes(a->s.data, a->s.len, b->s.data, b->s.len);
    case ATTR_INTS:
        return same_bytes(a->ints, a->n_ints * 8, b->ints, b->n_ints * 8);
    case ATTR_FLOATS:
        return same_bytes(a->floats, a->n_floats * 4, b->floats, b->n_floats * 4);
    case ATTR_TENSOR:
        return a->t && b->t &&
               tensor_equal(scratch, tensor_from_proto(scratch, a->t),
                            tensor_from_proto(scratch, b->t));
    default:
        return false;
    }
}

uint64_t attr_hash(Ir *ir, Attr attr) {
    TensorSpace scratch = {ir->space.scratch, ir->space.scratch, ir->space.store};
    uint64_t hash = attr->t ? tensor_hash(scratch, tensor_from_proto(scratch, attr->t)) : 0;
    hash = hash_bytes(hash_mix(hash, (uint64_t)attr->i), &attr->f, sizeof attr->f);
    hash = hash_bytes(hash, attr->s.data, attr->s.len);
    hash = hash_bytes(hash, attr->ints, attr->n_ints * 8);
    return hash_bytes(hash, attr->floats, attr->n_floats * 4);
}

bool attr_is_default(Attr attr, const AttrSchema *schema) {
    if (!schema || !schema->has_default || attr->type != schema->type)
        return false;
    if (attr->type == ATTR_STRING)
        return same_bytes(attr->s.data, attr->s.len, schema->string, strlen(schema->string));
    return (attr->type == ATTR_INT ? (double)attr->i : attr->f) == schema->number;
}

Attr attr_default(Ir *ir, const AttrSchema *schema) {
    if (schema->type == ATTR_STRING)
        return attr_string(ir, schema->name, schema->string);
    return schema->type == ATTR_INT ? attr_int(ir, schema->name, (int64_t)schema->number)
                                    : attr_float(ir, schema->name, schema->number);
}
