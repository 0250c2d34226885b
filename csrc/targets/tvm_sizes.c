/* Which sizes Relax can prove equal. Where it cannot, the result of a broadcast or Concat has no
 * shape, and it fails to compile the model. */
#include "ops/resize.h"
#include "targets/tvm_facts.h"

typedef enum SizeKind { SIZE_UNTRACED, SIZE_OBSCURE, SIZE_PLAIN } SizeKind;

/* Relax can prove two traced sizes equal only if all of this is. */
typedef struct SizeOrigin {
    SizeKind kind;
    Dim size;
    const void *maker; /* tells obscure sizes apart */
} SizeOrigin;

static const SizeOrigin untraced = {.kind = SIZE_UNTRACED};

DimList sizes_listed_in(const Value *value) {
    bool is_list = value && value->type.rank <= 1 &&
                   type_count(&value->type) <= MAX_TRACKED_ELEMENTS &&
                   (value->type.dtype == DT_INT64 || value->type.dtype == DT_INT32);
    DimList sizes = is_list ? value_list(value) : (DimList){0};
    return sizes.items ? sizes : (DimList){0};
}

int element_equal_to(const Value *list, Dim size) {
    DimList sizes = sizes_listed_in(list);
    for (int i = 0; i < sizes.count; i++)
        if (sizes.items[i] == size)
            return i;
    return -1;
}

int axis_of_size(const Value *value, Dim size) {
    for (int i = 0; value && value->type.dims && i < value->type.rank; i++)
        if (value->type.dims[i] == size)
            return i;
    return -1;
}

static bool is_named_size(const Value *input, Dim size) {
    return dim_find_symbol(input->graph->ir->dims, dim_text(size)) == size;
}

/* Where the node gives an axis a size that Relax relates to no other. */
static SizeOrigin obscured_by(Node *node, int axis) {
    const Value *result = node->outputs[0];
    SizeOrigin own = {SIZE_OBSCURE, result->type.dims[axis], result};
    Dim before = in_dim(node, 0, axis);
    SliceAxis slices[MAX_RANK];
    switch (node->op) {
    case OP_Range:
        return relax_form(result) == RELAX_TENSOR ? own : untraced;
    case OP_Expand:
    case OP_Tile:
        return relax_form(node_input(node, 1)) == RELAX_TENSOR ? own : untraced;
    case OP_Resize:
        own.maker = before;
        return axis > 1 && !dim_is_constant(before) && !resize_sizes(node) ? own : untraced;
    case OP_Slice:
        for (int i = 1; i < node->input_count; i++)
            if (node_input(node, i) && relax_form(node_input(node, i)) != RELAX_CONSTANT)
                return untraced;
        if (dim_is_constant(before) || before == own.size || !slice_axes(node, slices))
            return untraced;
        own.maker = slices[axis].start;
        return own;
    default:
        return untraced;
    }
}

/* Whether each size of the result is a formula of the first input's size along the same axis. */
static bool maps_axes(const Node *node) {
    return node->op == OP_Conv || node->op == OP_ConvTranspose || node->op == OP_MaxPool ||
           node->op == OP_AveragePool || node->op == OP_DepthToSpace ||
           node->op == OP_SpaceToDepth || node->op == OP_Pad;
}

/* `size` is that of an axis of the value, or one of its elements. */
static SizeOrigin trace(const Value *value, Dim size, int steps_left) {
    Node *node = value->producer;
    if (!node || value->constant)
        return dim_is_constant(size) || is_named_size(value, size)
                   ? (SizeOrigin){SIZE_PLAIN, size, NULL}
                   : untraced;
    if (node->fault || node->subgraph_count || !node->schema || !steps_left)
        return untraced;
    int axis = axis_of_size(value, size);
    SizeOrigin origin = axis >= 0 && value == node->outputs[0] ? obscured_by(node, axis) : untraced;
    if (origin.kind != SIZE_UNTRACED)
        return origin;
    bool takes_sizes = node->op == OP_Reshape || node->op == OP_Expand;
    if (takes_sizes && element_equal_to(node_input(node, 1), size) >= 0)
        return trace(node_input(node, 1), size, steps_left - 1);
    for (int i = 0; i < node->input_count; i++) {
        const Value *input = node_input(node, i);
        if (axis_of_size(input, size) >= 0 || element_equal_to(input, size) >= 0)
            return trace(input, size, steps_left - 1);
    }
    if (dim_is_constant(size))
        return (SizeOrigin){SIZE_PLAIN, size, NULL};
    if (axis < 0 || !maps_axes(node) || !in_dim(node, 0, axis))
        return untraced;
    origin = trace(node_input(node, 0), in_dim(node, 0, axis), steps_left - 1);
    origin.size = size;
    return origin;
}

static SizeOrigin size_origin(const Value *value, int axis) {
    const Node *reshape = value_made_by(value, OP_Reshape);
    const Value *shape = reshape ? node_input(reshape, 1) : NULL;
    /* Inference allows for a size of 0, which copies the input's. Relax does not. */
    DimList sizes = sizes_listed_in(shape);
    if (sizes.items && axis < sizes.count && sizes.items[axis] &&
        !dim_is_constant(sizes.items[axis]))
        return trace(shape, sizes.items[axis], MAX_RELAX_STEPS);
    Dim size = value->type.dims[axis];
    return size ? trace(value, size, MAX_RELAX_STEPS) : untraced;
}

/* The updates have the axes of the indices but the last, and then the last ones of the data. */
static int scattered_axis(const Node *node, int index, int from_end) {
    int axis = in_rank(node, 2) - from_end;
    bool is_of_indices = axis < in_rank(node, 1) - 1;
    if (axis < 0 || in_rank(node, 1) < 0 || index == (is_of_indices ? 0 : 1))
        return -1;
    return index ? axis : (int)max_int(in_rank(node, 0) - from_end, -1);
}

int matched_axis(const Node *node, int index, int from_end) {
    int axis = in_rank(node, index) - from_end;
    if (node->op == OP_ScatterND)
        return scattered_axis(node, index, from_end);
    if (axis < 0 || (node->op == OP_MatMul && from_end <= 2))
        return -1;
    if (node->op != OP_Concat)
        return dim_is(in_dim(node, index, axis), 1) ? -1 : axis;
    int64_t joined = node_int(node, "axis", 0);
    return joined == axis || joined == -from_end ? -1 : axis;
}

int matched_rank(const Node *node) {
    if (!node_output(node, 0))
        return 0;
    const Type *type = node->op == OP_ScatterND ? in_type(node, 2) : &node->outputs[0]->type;
    return type->dims ? type->rank : 0;
}

static bool origins_clash(SizeOrigin a, SizeOrigin b) {
    return a.kind != SIZE_UNTRACED && b.kind != SIZE_UNTRACED &&
           (a.kind != b.kind || a.size != b.size || a.maker != b.maker);
}

int leading_input(const Node *node, int from_end) {
    int leader = -1;
    SizeKind best = SIZE_UNTRACED;
    for (int i = 0; i < node->input_count && best != SIZE_PLAIN; i++) {
        int axis = matched_axis(node, i, from_end);
        SizeKind kind = axis < 0 ? SIZE_UNTRACED : size_origin(node_input(node, i), axis).kind;
        if (kind > best)
            best = kind, leader = i;
    }
    return leader;
}

bool input_clashes(const Node *node, int index, int leader, int from_end) {
    int axis = matched_axis(node, index, from_end);
    return leader >= 0 && index != leader && axis >= 0 &&
           origins_clash(
               size_origin(node_input(node, index), axis),
               size_origin(node_input(node, leader), matched_axis(node, leader, from_end)));
}

const Value *limit_behind(const Value *vector) {
    enum { MAX_RESHAPES = 4 };
    if (!type_has_rank(&vector->type, 1))
        return NULL;
    const Value *source = vector;
    for (int i = 0; i < MAX_RESHAPES && value_made_by(source, OP_Reshape); i++)
        source = node_input(source->producer, 0);
    const Node *range = value_made_by(source, OP_Range);
    const Value *limit = range ? node_input(range, 1) : NULL;
    return limit && relax_form(limit) == RELAX_SIZE &&
                   element_equal_to(limit, vector->type.dims[0]) == 0
               ? limit
               : NULL;
}
