/* DFT and STFT. */
#include "lower/fourier.h"

enum { DFT_LENGTH = 1, DFT_AXIS = 2 };
enum { STFT_STEP = 1, STFT_WINDOW = 2, STFT_LENGTH = 3 };

static Value *unique_bins(Builder *b, Value *length) {
    return count_sum(b, count_quotient(b, length, count_of(b, 2)), 1);
}

/* Takes off the last axis, which holds the parts, and puts `axis` in its place. */
static Complex split_parts(Builder *b, Value *x, int axis) {
    int last = x->type.rank - 1;
    if (fixed_size(x, last) == 1)
        return (Complex){move_axis(b, build_squeeze(b, x, INTS(last)), axis, last - 1), NULL};
    if (fixed_size(x, last) != 2) {
        Value *missing = count_difference(b, count_of(b, 2), build_size(b, x, last));
        x = pad_axis(b, x, last, count_of(b, 0), missing, 0);
    }
    Value *real = move_axis(b, build_gather(b, x, build_int(b, 0), last), axis, last - 1);
    return (Complex){real, move_axis(b, build_gather(b, x, build_int(b, 1), last), axis, last - 1)};
}

static Value *stack(Builder *b, Value *first, Value *second, int axis) {
    first = build_unsqueeze(b, first, INTS(axis));
    return build_concat(b, VALUES(first, build_unsqueeze(b, second, INTS(axis))), axis);
}

/* In half a spectrum, each bin but those at 0 and at half the length stands for two. */
static Value *count_mirror_images(Builder *b, Value *x, int axis, Value *length) {
    Value *doubled = times_number(b, positions_below(b, build_size(b, x, axis)), 2);
    Value *is_first = BUILD(b, Less, doubled, build_int(b, 1));
    Value *is_single = BUILD(b, Or, is_first, BUILD(b, Equal, doubled, length));
    Value *one = build_number_like(b, x, 1);
    Value *weights = BUILD(b, Where, is_single, one, build_number_like(b, x, 2));
    return BUILD(b, Mul, x, build_unsqueeze(b, weights, axes_between(b, 1, x->type.rank - axis)));
}

static const char *decompose_dft(Node *node, Goal goal) {
    enum { MAX_ADDED_AXES = 12 };
    (void)goal;
    const char *problem = unfit_for_formula(node, 1);
    if (problem)
        return problem;
    Builder builder = dialect_at(node), *b = &builder;
    int rank = in_rank(node, 0), axis = resolve_axis(node, node_int(node, "axis", 1), rank);
    int dtype = in_type(node, 0)->dtype;
    int64_t parts = fixed_size(node_input(node, 0), -1);
    if (axis < 0 || axis == rank - 1 || !parts || parts > 2 || rank > MAX_RANK - MAX_ADDED_AXES)
        return "its input or axis is not that of a real or complex signal";
    int64_t lengths = type_count(in_type(node, DFT_LENGTH));
    if (lengths >= 0 && lengths != 1)
        return "its length must be one number";
    bool inverse = node_int(node, "inverse", 0), onesided = node_int(node, "onesided", 0);
    bool to_real = inverse && onesided;
    Value *x = build_cast(b, node_input(node, 0), working_float(dtype));
    Value *length = build_size(b, x, axis);
    if (node_input(node, DFT_LENGTH)) {
        length = count_from(b, node_input(node, DFT_LENGTH));
        x = slice_between(b, x, axis, count_of(b, 0), to_real ? unique_bins(b, length) : length);
    } else if (to_real) {
        length = count_product(b, count_sum(b, length, -1), count_of(b, 2));
    }
    if (value_ints(length).items && (fixed_count(length) < 1 || fixed_count(length) > INT32_MAX))
        return "its length is out of range";
    if (to_real)
        x = count_mirror_images(b, x, axis, length);
    Fourier f = {b, working_float(dtype), inverse ? 1 : -1};
    Value *bins = onesided && !inverse ? unique_bins(b, length) : length;
    Complex result = fourier_transform(f, split_parts(b, x, axis), length, bins);
    Value *y = to_real ? build_unsqueeze(b, result.real, INTS(rank - 1))
                       : stack(b, result.real, result.imaginary, rank - 1);
    if (inverse)
        y = BUILD(b, Div, y, build_cast(b, length, f.dtype));
    return replace_outputs(node, VALUES(build_cast(b, move_axis(b, y, rank - 2, axis), dtype)));
}

static const char *dft_axis_down(Node *node, Goal goal) {
    (void)goal;
    int64_t axis = -2;
    if (node_input(node, DFT_AXIS) && !dim_value(in_scalar(node, DFT_AXIS), &axis))
        return "before opset 20, its axis must be constant";
    if (axis < 0 && in_rank(node, 0) >= 0 && axis >= -in_rank(node, 0))
        axis += in_rank(node, 0);
    node_set_attr(node, attr_int(node_ir(node), "axis", axis));
    node_set_input(node, DFT_AXIS, NULL);
    return NULL;
}

static const char *dft_axis_up(Node *node, Goal goal) {
    (void)goal;
    Builder b = dialect_at(node);
    node_set_input(node, DFT_AXIS, build_int(&b, node_int(node, "axis", 1)));
    node_remove_attr(node, "axis");
    return NULL;
}

/* One filter for each part of each bin. */
static Value *stft_as_convolution(Builder *b, Value *x, Value *window, Value *length, Value *bins,
                                  int64_t step) {
    int64_t parts = fixed_size(x, 2);
    Complex basis = fourier_matrix((Fourier){b, DT_FLOAT, -1}, bins, length, length);
    Value *filters = stack(b, basis.real, basis.imaginary, 1);
    if (parts == 2)
        filters = stack(b, filters, stack(b, BUILD(b, Neg, basis.imaginary), basis.real, 1), 2);
    filters = build_reshape(b, filters, INTS(-1, parts, fixed_count(length)));
    if (window)
        filters = BUILD(b, Mul, filters, window);
    Attrs attrs = ATTRS(attr_ints(b->ir, "kernel_shape", INTS(fixed_count(length))),
                        attr_ints(b->ir, "strides", INTS(step)));
    Value *y = BUILD_WITH(b, Conv, attrs, build_transpose(b, x, INTS(0, 2, 1)), filters);
    return regroup(b, build_transpose(b, y, INTS(0, 2, 1)), 2, VALUES(bins, count_of(b, 2)));
}

static Value *stft_by_frames(Builder *b, Value *x, Value *window, Value *length, Value *step,
                             bool onesided) {
    Value *room = count_difference(b, build_size(b, x, 1), length);
    Value *starts = positions_below(b, count_sum(b, count_quotient(b, room, step), 1));
    starts = build_unsqueeze(b, BUILD(b, Mul, starts, step), INTS(1));
    Value *frames = build_gather(b, x, BUILD(b, Add, starts, positions_below(b, length)), 1);
    if (window)
        frames = BUILD(b, Mul, frames, build_unsqueeze(b, window, INTS(1)));
    return BUILD_WITH(b, DFT, ATTRS(attr_int(b->ir, "onesided", onesided)), frames);
}

static const char *decompose_stft(Node *node, Goal goal) {
    enum { LONGEST_FILTER = 1024 }; /* the filters grow with its square */
    (void)goal;
    const char *problem = unfit_for_formula(node, 1);
    if (problem)
        return problem;
    if (in_rank(node, 0) != 3)
        return "its signal must be 3-D";
    Builder builder = dialect_at(node), *b = &builder;
    int dtype = in_type(node, 0)->dtype, working = working_float(dtype);
    Value *x = build_cast(b, node_input(node, 0), working), *window = node_input(node, STFT_WINDOW);
    Value *step = count_from(b, node_input(node, STFT_STEP));
    Value *length = window ? build_size(b, window, 0) : build_size(b, x, 1);
    if (node_input(node, STFT_LENGTH) && (!window || fixed_count(length) < 0))
        length = count_from(b, node_input(node, STFT_LENGTH));
    int64_t points = fixed_count(length), hop = fixed_count(step), parts = fixed_size(x, 2);
    if ((value_ints(length).items && points < 1) || (value_ints(step).items && hop < 1))
        return "its frame length and step must be positive";
    window = window ? build_cast(b, window, working) : NULL;
    bool onesided = node_int(node, "onesided", 1);
    /* Runtimes have no Conv in double precision. */
    bool convolves = working == DT_FLOAT && hop > 0 && points > 0 && points <= LONGEST_FILTER &&
                     (parts == 1 || parts == 2);
    Value *y = convolves ? stft_as_convolution(b, x, window, length,
                                               onesided ? unique_bins(b, length) : length, hop)
                         : stft_by_frames(b, x, window, length, step, onesided);
    return replace_outputs(node, VALUES(build_cast(b, y, dtype)));
}

const Lowering spectra_lowerings[] = {
    {OP_DFT, 17, decompose_dft, NULL, 9, "the rank must be known"},
    {OP_DFT, 20, dft_axis_down, dft_axis_up, 0, "`axis` must be constant"},
    {OP_STFT, 17, decompose_stft, NULL, 9, "the rank must be known"},
    {0},
};
