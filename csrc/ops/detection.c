/* Operators for images and the boxes in them. */
#include "ops/ops.h"

static void infer_non_max_suppression(Node *node) {
    OUT_SHAPE(node, 0, NULL, dim_of(node, 3));
}

static void infer_roi_align(Node *node) {
    require_rank(node, 0, 4, 4);
    require_rank(node, 1, 2, 2);
    Dim regions = merge_dims(node, in_dim(node, 1, 0), in_dim(node, 2, 0),
                             "each region needs one batch index");
    OUT_SHAPE(node, 0, regions, in_dim(node, 0, 1),
              dim_of(node, node_int(node, "output_height", 1)),
              dim_of(node, node_int(node, "output_width", 1)));
}

static void infer_max_roi_pool(Node *node) {
    Ints pooled = node_ints(node, "pooled_shape");
    require_rank(node, 0, 4, 4);
    require_rank(node, 1, 2, 2);
    if (pooled.count != 2)
        node_fault(node, FAULT_SIGNATURE, "'pooled_shape' needs a height and a width");
    else
        OUT_SHAPE(node, 0, in_dim(node, 1, 0), in_dim(node, 0, 1), dim_of(node, pooled.items[0]),
                  dim_of(node, pooled.items[1]));
}

static void infer_image_decoder(Node *node) {
    bool is_gray = node_string_is(node, "pixel_format", "RGB", "Grayscale");
    OUT_SHAPE(node, 0, NULL, NULL, dim_of(node, is_gray ? 1 : 3));
}

const OpRule detection_rules[] = {
    {OP_NonMaxSuppression, 0, infer_non_max_suppression, NULL, NULL},
    {OP_RoiAlign, 0, infer_roi_align, NULL, NULL},
    {OP_MaxRoiPool, 0, infer_max_roi_pool, NULL, NULL},
    {OP_ImageDecoder, 0, infer_image_decoder, NULL, NULL},
    {0},
};
