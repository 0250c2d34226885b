/* AffineGrid and DeformConv. */
#include "lower/interpolation.h"

/* The pixel centers of an axis on a scale from -1 to 1. A lone pixel is at 0. */
static Value *normalized_centers(Builder *b, Value *count, int dtype, bool align_corners) {
    Value *size = build_cast(b, count, dtype), *last = offset_by(b, size, -1);
    Value *centered = BUILD(b, Sub, times_number(b, positions(b, count, dtype), 2), last);
    return BUILD(b, Div, centered, align_corners ? at_least(b, last, 1) : size);
}

static const char *decompose_affine_grid(Node *node, Goal goal) {
    (void)goal;
    int dtype = in_type(node, 0)->dtype, precise = working_float(dtype);
    const Type *result = &node->outputs[0]->type;
    int spatial = result->dims ? result->rank - 2 : 0;
    if (node->fault)
        return node->fault_message;
    if (!dtype || spatial < 2 || spatial > 3)
        return "its element type, and whether it is 2-D or 3-D, must be known";
    Builder b = dialect_at(node);
    Value *theta = build_cast(&b, node_input(node, 0), precise);
    theta = build_unsqueeze(&b, theta, (Ints){(const int64_t[]){1, 2, 3}, spatial});
    Value *grid = build_gather(&b, theta, build_int(&b, spatial), spatial + 2);
    for (int i = 0; i < spatial; i++) { /* theta's columns list the last axis first */
        Value *count = element_at(&b, node_input(node, 1), spatial + 1 - i);
        Value *centers = normalized_centers(&b, count, precise, node_int(node, "align_corners", 0));
        centers = with_trailing_axes(&b, centers, 1, i + 1);
        Value *column = build_gather(&b, theta, build_int(&b, i), spatial + 2);
        grid = BUILD(&b, Add, grid, BUILD(&b, Mul, column, centers));
    }
    return replace_outputs(node, VALUES(build_cast(&b, grid, dtype)));
}

enum { DEFORM_WEIGHT = 1, DEFORM_OFFSET, DEFORM_BIAS, DEFORM_MASK };
enum { DEFORM_SINCE = 19, MAX_KERNEL_TAPS = 1 << 16 };

typedef struct Kernel {
    int64_t sizes[MAX_RANK], taps;
    int spatial;
} Kernel;

static bool read_kernel(const Node *node, Kernel *kernel) {
    Ints listed = node_ints(node, "kernel_shape");
    *kernel = (Kernel){.taps = 1, .spatial = in_rank(node, 0) - 2};
    for (int i = 0; i < kernel->spatial; i++) {
        int64_t *size = &kernel->sizes[i];
        if (!dim_value(in_dim(node, DEFORM_WEIGHT, i + 2), size))
            *size = ints_at(listed, i, 0);
        if (*size < 1 || !checked_mul(kernel->taps, *size, &kernel->taps) ||
            kernel->taps > MAX_KERNEL_TAPS)
            return false;
    }
    return true;
}

/* Where each tap lies along an axis before it is moved: [taps, output sizes, or 1 for them]. */
static Value *resting_places(Builder *b, const Node *node, const Kernel *kernel, int axis,
                             int dtype) {
    int64_t inner = 1, before = ints_at(node_ints(node, "pads"), axis, 0);
    int64_t dilation = ints_at(node_ints(node, "dilations"), axis, 1);
    for (int i = axis + 1; i < kernel->spatial; i++)
        inner *= kernel->sizes[i];
    Tensor *taps = tensor_new(b->ir->space.scratch, dtype, 1, &kernel->taps);
    for (int64_t i = 0; i < kernel->taps; i++)
        tensor_set_int(taps, i, i / inner % kernel->sizes[axis] * dilation - before);
    Value *count = build_scalar_size(b, node_input(node, DEFORM_OFFSET), axis + 2);
    double stride = (double)ints_at(node_ints(node, "strides"), axis, 1);
    Value *starts = times_number(b, positions(b, count, dtype), stride);
    starts = with_trailing_axes(b, starts, 1, kernel->spatial - 1 - axis);
    return BUILD(b, Add, with_trailing_axes(b, build_constant(b, taps), 1, kernel->spatial),
                 starts);
}

/* Reshapes `x` to `leading`, followed by the spatial sizes of `like`. */
static Value *regrouped(Builder *b, Value *x, Values leading, Value *like, int spatial) {
    Value **sizes = NEW_ARRAY(b->ir->space.scratch, Value *, leading.count + spatial);
    for (int i = 0; i < leading.count + spatial; i++)
        sizes[i] =
            i < leading.count ? leading.items[i] : build_size(b, like, i - leading.count + 2);
    return BUILD(b, Reshape, x, build_concat(b, (Values){sizes, leading.count + spatial}, 0));
}

/* [N * offset groups, channels of a group, taps * output pixels] */
static Value *sample_taps(Builder *b, const Node *node, const Kernel *kernel, int dtype) {
    int spatial = kernel->spatial;
    Value *x = build_cast(b, node_input(node, 0), dtype), *places[MAX_RANK];
    Value *offsets = build_cast(b, node_input(node, DEFORM_OFFSET), dtype);
    Value *groups = build_ints(b, INTS(node_int(node, "offset_group", 1)));
    Value *any = build_ints(b, INTS(-1)), *channels = BUILD(b, Div, build_size(b, x, 1), groups);
    Value *by_tap = build_ints(b, INTS(-1, kernel->taps, spatial));
    Value *shifts = regrouped(b, offsets, VALUES(by_tap), offsets, spatial);
    for (int i = 0; i < spatial; i++) {
        Value *shift = build_gather(b, shifts, build_int(b, i), 2);
        places[i] = as_points(b, BUILD(b, Add, shift, resting_places(b, node, kernel, i, dtype)));
    }
    x = regrouped(b, x, VALUES(any, channels), x, spatial);
    Value *samples =
        interpolate(b, x, (Values){places, spatial}, (Sampling){SAMPLE_LINEAR, OUTSIDE_ZEROS, 0});
    if (!node_input(node, DEFORM_MASK))
        return samples;
    Value *mask = build_cast(b, node_input(node, DEFORM_MASK), dtype);
    mask = regrouped(b, mask, VALUES(build_ints(b, INTS(-1, kernel->taps))), offsets, spatial);
    return BUILD(b, Mul, samples, as_points(b, mask));
}

/* The taps become channels, and a pointwise Conv does the rest. */
static const char *decompose_deform_conv(Node *node, Goal goal) {
    (void)goal;
    Kernel kernel;
    const char *problem = unfit_for_formula(node, 1);
    if (problem)
        return problem;
    if (!read_kernel(node, &kernel) || node_int(node, "offset_group", 1) < 1)
        return "its kernel must have a static size of at most 65536 taps";
    if (!can_interpolate((Sampling){.mode = SAMPLE_LINEAR}, kernel.spatial))
        return "it has too many spatial axes to decompose";
    Builder b = dialect_at(node);
    int dtype = in_type(node, 0)->dtype;
    Value *columns = build_cast(&b, sample_taps(&b, node, &kernel, working_float(dtype)), dtype);
    Value *channels = times_number(&b, build_size(&b, node_input(node, 0), 1), (double)kernel.taps);
    columns = regrouped(&b, columns, VALUES(build_ints(&b, INTS(-1)), channels),
                        node_input(node, DEFORM_OFFSET), kernel.spatial);
    Value *weight = BUILD(&b, Flatten, node_input(node, DEFORM_WEIGHT));
    weight = with_trailing_axes(&b, weight, 2, kernel.spatial);
    Value *y = BUILD_WITH(&b, Conv, ATTRS(node_attr(node, "group")), columns, weight,
                          node_input(node, DEFORM_BIAS));
    return replace_outputs(node, VALUES(y));
}

void recognize_early_deform_conv(Node *node) {
    if (node->op != OP_Unknown || node->opset != DEFORM_SINCE - 1 ||
        !is_standard_domain(node->proto->domain) ||
        !same_string(node->proto->op_type, "DeformConv"))
        return;
    node_set_op(node, OP_DeformConv, DEFORM_SINCE);
    ir_note_change(node_ir(node), "convert-node");
}

const Lowering warp_lowerings[] = {
    {OP_AffineGrid, 20, decompose_affine_grid, NULL, 9, NULL},
    {OP_DeformConv, DEFORM_SINCE, decompose_deform_conv, NULL, 9,
     "the kernel's size must be static"},
    /* For the docs only: lower_grid_sample converts it. */
    {OP_GridSample, 16, NULL, NULL, 9, "see [GridSample](grid-sample.md)"},
    {0},
};
