/* Operators that resample an image. */
#include "ops/resize.h"

#include <math.h>

#include "ops/symbolic.h"

static Value *unless_empty(Value *value) {
    return value && type_count(&value->type) != 0 ? value : NULL;
}

Value *resize_sizes(const Node *node) {
    return unless_empty(node_input(node, RESIZE_SIZES));
}

Value *resize_scales(const Node *node) {
    if (resize_sizes(node))
        return NULL;
    return unless_empty(node_input(node, node->opset < 11 ? 1 : RESIZE_SCALES));
}

static Dim scaled_size(const Node *node, Dim size, int index, int count) {
    Attr listed = node_attr(node, "scales");
    if (listed)
        return listed->n_floats == (size_t)count ? scale_size(size, listed->floats[index]) : NULL;
    const Tensor *scales = value_elements(resize_scales(node));
    /* The standard also scales by the region's extent, and onnxruntime does not. */
    if (!scales || scales->count != count ||
        node_string_is(node, "coordinate_transformation_mode", "", "tf_crop_and_resize"))
        return NULL;
    if (scales->dtype == DT_SYMBOLIC)
        return sym_floor(sym_multiply((Sym){size, NULL}, ((const Sym *)scales->data)[index]));
    return scale_size(size, (float)tensor_double(scales, index));
}

static void keep_aspect_ratio(const Node *node, Dim *dims, const int *axes, int count) {
    bool smallest = node_string_is(node, "keep_aspect_ratio_policy", "", "not_larger");
    float scale = smallest ? HUGE_VALF : 0;
    int64_t before[MAX_RANK], wanted;
    bool known = true;
    for (int i = 0; known && i < count; i++) {
        known = dim_value(in_dim(node, 0, axes[i]), &before[i]) &&
                dim_value(dims[axes[i]], &wanted) && before[i] > 0 && before[i] <= INT32_MAX &&
                wanted >= 0 && wanted <= INT32_MAX;
        float ratio = known ? (float)wanted / (float)before[i] : 0;
        scale = smallest ? fminf(scale, ratio) : fmaxf(scale, ratio);
    }
    for (int i = 0; i < count; i++)
        dims[axes[i]] = known ? dim_of(node, llroundf(scale * (float)before[i])) : NULL;
}

static void infer_resize(Node *node) {
    Ints listed = node_ints(node, "axes");
    DimList sizes = value_list(resize_sizes(node));
    int rank = in_rank(node, 0), axes[MAX_RANK];
    if (rank < 0 && !listed.count && sizes.items)
        rank = sizes.count;
    if (rank < 0 || rank > MAX_RANK)
        return;
    int count = listed.count ? listed.count : rank;
    int64_t given = resize_scales(node) ? type_count(&resize_scales(node)->type) : -1;
    if (count > rank || (sizes.items && sizes.count != count) || (given >= 0 && given != count)) {
        shape_conflict(node, "it needs one size or scale for each axis");
        return;
    }
    Dim *dims = out_dims(node, 0, rank);
    for (int i = 0; i < rank; i++)
        dims[i] = in_dim(node, 0, i);
    for (int i = 0; i < count; i++) {
        axes[i] = resolve_axis(node, ints_at(listed, i, i), rank);
        if (axes[i] < 0)
            return;
        dims[axes[i]] =
            sizes.items ? sizes.items[i] : scaled_size(node, in_dim(node, 0, axes[i]), i, count);
    }
    if (sizes.items && !node_string_is(node, "keep_aspect_ratio_policy", "stretch", "stretch"))
        keep_aspect_ratio(node, dims, axes, count);
}

static void infer_grid_sample(Node *node) {
    int rank = in_rank(node, 0) >= 0 ? in_rank(node, 0) : in_rank(node, 1);
    if (node->input_count != 2 || node->output_count != 1)
        node_fault(node, FAULT_SIGNATURE, "it needs an image and a grid, and has one output");
    if (rank < 0)
        return;
    require_rank(node, 0, 3, MAX_RANK);
    require_rank(node, 1, (int)max_int(rank, 3), rank);
    if (node->fault)
        return;
    merge_dims(node, in_dim(node, 1, -1), dim_of(node, rank - 2),
               "the grid needs one coordinate for each spatial axis");
    Dim *dims = out_dims(node, 0, rank);
    dims[0] = merge_dims(node, in_dim(node, 0, 0), in_dim(node, 1, 0), "the batch sizes differ");
    dims[1] = in_dim(node, 0, 1);
    for (int i = 2; i < rank; i++)
        dims[i] = in_dim(node, 1, i - 1);
}

static void infer_affine_grid(Node *node) {
    DimList size = value_list(node_input(node, 1));
    int64_t spatial = size.count - 2;
    if ((!size.items && !dim_value(in_dim(node, 0, 1), &spatial)) || spatial < 2 || spatial > 3)
        return;
    Dim *dims = out_dims(node, 0, (int)spatial + 2);
    dims[0] = size.items && size.items[0] ? size.items[0] : in_dim(node, 0, 0);
    for (int i = 0; size.items && i < spatial; i++)
        dims[i + 1] = size.items[i + 2];
    dims[spatial + 1] = dim_of(node, spatial);
}

const OpRule resize_rules[] = {
    {OP_Resize, 0, infer_resize, evaluate_resize, NULL},
    {OP_Upsample, 0, infer_resize, NULL, NULL},
    {OP_GridSample, 0, infer_grid_sample, NULL, NULL},
    {OP_MsGridSample, 0, infer_grid_sample, NULL, NULL},
    {OP_MmcvGridSampler, 0, infer_grid_sample, NULL, NULL},
    {OP_MmdeployGridSampler, 0, infer_grid_sample, NULL, NULL},
    {OP_AffineGrid, 0, infer_affine_grid, NULL, NULL},
    {0},
};
