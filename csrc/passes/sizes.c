/* Shape arithmetic, simplified by what it computes rather than by how. */
#include "passes/passes.h"

/* The value's elements, if each is a known size and not all are numbers. */
static const Tensor *sizes_in(const Value *value) {
    const Tensor *known = value ? value->known : NULL;
    if (!known || known->dtype != DT_SYMBOLIC)
        return NULL;
    for (int64_t i = 0; i < known->count; i++)
        if (!((const Sym *)known->data)[i].value)
            return NULL;
    return known;
}

static Dim size_at(const Tensor *sizes, int64_t index) {
    return ((const Sym *)sizes->data)[index].value;
}

typedef struct Wanted {
    const Node *user;
    int dtype;
    const Tensor *sizes;
    Dim size;
} Wanted;

static bool is_available(const Value *value, const Node *user) {
    return value->producer->graph && graph_is_within(user->graph, value->graph) && sizes_in(value);
}

static uint64_t list_hash(const Tensor *sizes) {
    return hash_bytes((uint64_t)sizes->rank, sizes->data, (size_t)sizes->count * sizeof(Sym));
}

static bool holds_list(const void *entry, const void *key) {
    const Value *value = entry;
    const Wanted *wanted = key;
    return value->type.dtype == wanted->dtype && is_available(value, wanted->user) &&
           /* That compares the dimensions alone, as symbols have no size in a file. */
           tensor_equal(value->graph->ir->space, value->known, wanted->sizes) &&
           memcmp(value->known->data, wanted->sizes->data,
                  (size_t)wanted->sizes->count * sizeof(Sym)) == 0;
}

static Value *find_list(const Seen *seen, const Node *user, int dtype, const Tensor *sizes) {
    return table_find(&seen->size_lists, list_hash(sizes), holds_list,
                      &(Wanted){user, dtype, sizes, NULL});
}

static int position_in(const Value *shape, Dim size) {
    for (int i = 0; i < shape->known->count; i++)
        if (size_at(shape->known, i) == size)
            return i;
    return -1;
}

static bool holds_size(const void *entry, const void *key) {
    const Wanted *wanted = key;
    return is_available(entry, wanted->user) && position_in(entry, wanted->size) >= 0;
}

static Value *find_shape_with(const Seen *seen, const Node *user, Dim size) {
    return table_find(&seen->sizes, hash_mix(0, (uintptr_t)size), holds_size,
                      &(Wanted){.user = user, .size = size});
}

static bool is_out_of_reach(const void *entry, const void *user) {
    return !is_available(entry, user);
}

void remember_sizes(Seen *seen, Node *node) {
    Arena *arena = node_ir(node)->arena;
    for (int i = 0; i < node->output_count; i++) {
        Value *value = node->outputs[i];
        const Tensor *sizes = sizes_in(value);
        if (!sizes || find_list(seen, node, value->type.dtype, sizes))
            continue;
        table_renew(arena, &seen->size_lists, list_hash(sizes), value, is_out_of_reach, node);
        for (int j = 0; node->op == OP_Shape && j < sizes->count; j++)
            if (!dim_is_constant(size_at(sizes, j)) &&
                !find_shape_with(seen, node, size_at(sizes, j)))
                table_renew(arena, &seen->sizes, hash_mix(0, (uintptr_t)size_at(sizes, j)), value,
                            is_out_of_reach, node);
    }
}

/* One Gather from the first Shape that lists them all. */
static Value *gather_from_shape(const Seen *seen, Node *node, const Tensor *sizes) {
    int first = 0;
    while (first + 1 < sizes->count && dim_is_constant(size_at(sizes, first)))
        first++;
    Value *shape = find_shape_with(seen, node, size_at(sizes, first));
    if (!shape || node->op == OP_Shape || (node_input(node, 0) == shape && node->op != OP_Concat))
        return NULL;
    Builder b = builder_at(node);
    Tensor *indices = tensor_new(b.ir->space.scratch, DT_INT64, sizes->rank, sizes->dims);
    for (int i = 0; i < sizes->count; i++) {
        int position = position_in(shape, size_at(sizes, i));
        if (position < 0)
            return NULL;
        tensor_set_int(indices, i, position);
    }
    return build_gather(&b, shape, build_constant(&b, indices), 0);
}

/* One Concat of numbers and of single sizes that are at hand. */
static Value *concat_from_parts(const Seen *seen, Node *node, const Tensor *sizes) {
    Value *parts[MAX_TRACKED_ELEMENTS] = {0};
    if (sizes->rank != 1 || sizes->count < 2 || node->op == OP_Concat || node->op == OP_Shape ||
        (node->op == OP_Gather && value_made_by(node_input(node, 0), OP_Shape)))
        return NULL;
    for (int i = 0; i < sizes->count; i++) {
        Tensor single = {DT_SYMBOLIC, 1, (int64_t[]){1}, 1, .data = (Sym *)sizes->data + i};
        if (!dim_is_constant(size_at(sizes, i)) &&
            !(parts[i] = find_list(seen, node, DT_INT64, &single)))
            return NULL;
    }
    Builder b = builder_at(node);
    int64_t number;
    for (int i = 0; i < sizes->count; i++)
        if (dim_value(size_at(sizes, i), &number))
            parts[i] = build_ints(&b, INTS(number));
    return build_concat(&b, (Values){parts, (int)sizes->count}, 0);
}

bool reuse_sizes(Seen *seen, Node *node) {
    const Tensor *sizes = node->output_count == 1 ? sizes_in(node->outputs[0]) : NULL;
    if (!sizes || node->op == OP_Identity)
        return false;
    int dtype = node->outputs[0]->type.dtype;
    Value *same = find_list(seen, node, dtype, sizes);
    if (!same && dtype == DT_INT64)
        same = gather_from_shape(seen, node, sizes);
    if (!same && dtype == DT_INT64)
        same = concat_from_parts(seen, node, sizes);
    return same && replace_node(node, same);
}
