/* The first RKNN-Toolkit, for RK3399Pro, RK1808, RV1109 and RV1126. Nothing here was run: it
 * follows Rockchip's lists and users' reports, which docs/targets/rknn1.md names. */
#include "targets/rknn_facts.h"

static const Release releases[] = {
    {"1.4.0", 0, 9, 0, 3},  {"1.6.0", 0, 11, 0, 6}, {"1.6.1", 0, 11, 0, 6}, {"1.7.0", 0, 11, 0, 6},
    {"1.7.1", 0, 11, 0, 6}, {"1.7.3", 8, 12, 0, 7}, {"1.7.5", 8, 12, 0, 7}, {0},
};

/* From 1.7.3 the list names PyTorch's functions instead of ONNX's operators. An operator that it
 * does not mention is taken to stay. */
static const Support support[] = {
    {"", "Add AveragePool BatchNormalization Clip Concat Constant Conv ConvTranspose DepthToSpace "
         "Div Flatten Floor Gemm GlobalAveragePool LRN LeakyRelu MatMul MaxPool Mul PRelu Relu "
         "Reshape Shape Slice Softmax SpaceToDepth Split Squeeze Sub Sum Transpose"},
    {"1.6.0..", "Cast Dropout Elu Exp Gather GlobalMaxPool Identity InstanceNormalization LSTM Log "
                "LogSoftmax ReduceMax ReduceMean ReduceMin ReduceSum Sigmoid Sqrt Tanh Unsqueeze "
                "Upsample"},
    {"1.6.0..1.7.1", "GRU"},
    {"1.7.0..", "DequantizeLinear Expand QuantizeLinear Reciprocal Resize"},
    {"1.7.3..", "Abs ArgMax ArgMin CumSum Erf HardSigmoid Pad Pow ReduceProd Round Sin Softplus"},
    {0},
};

static const Limit limits[] = {
    {"input", "", REFUSED, "not static(in0)", NEEDS_FIXED_SIZES},

    {"Slice", "", REFUSED, "steps() != 1", "it slices only with steps of 1"},
    {"Slice", "", REFUSED, "made_by(ins[1:]) in ['Div', 'Mul']",
     "its shape inference fails on bounds that the graph calculates"},
    {"Clip Expand Pad Reshape Resize Slice Upsample", "", REFUSED, "not settled(ins[1:])",
     "it needs every operand but the first to be constant"},

    {"Conv ConvTranspose InstanceNormalization BatchNormalization", "", REFUSED, "rank(in0) > 4",
     "it takes at most two spatial axes"},
    {"Conv ConvTranspose", "", REFUSED, "min(dilations) > 1 and min(dilations) != max(dilations)",
     "two dilations above 1 must be equal"},
    {"Conv", "..1.6.1", REFUSED, "not settled(in1)", "it needs constant weights"},
    {"Conv", "1.7.0..", REFUSED, "not settled(in1) and group != 1 and group != shape(in0)[1]",
     "weights that are not constant need one group, or one for each channel"},
    {"AveragePool MaxPool GlobalAveragePool GlobalMaxPool", "", REFUSED, "rank(in0) != 4",
     "it pools only over two spatial axes"},
    {"MaxPool", "", REFUSED, "dilations != 1", "it has no dilated pooling"},
    {"MaxPool", "", REFUSED, "ceil_mode", "it does not take ceil_mode"},
    {"MaxPool", "", REFUSED, "used(out1)", "it does not return the indices"},
    {"Resize Upsample", "", REFUSED, "rank(in0) != 4 or factors()[:2] != 1",
     "it resizes only the height and width of a 4-D tensor"},
    {"Resize", "", REFUSED, "mode == 'cubic'", "it has no cubic interpolation"},
    {"Resize Upsample", "", REFUSED,
     "not present(in3) and abs((factors() * shape(in0) + 0.5) % 1 - 0.5) > 0.001",
     "each scale times its size must be a whole number"},
    {"DepthToSpace", "", REFUSED, "mode == 'CRD'",
     "it does not load the mode CRD, which pixel_shuffle exports as"},
    {"Pad", "", REFUSED, "padding()[0] != 0 or padding()[rank(in0)] != 0",
     "it does not pad the batch axis"},
    {"Pad", "", REFUSED, "values(in2) % 1 != 0 or value % 1 != 0",
     "it pads only with whole numbers, and in a quantized model only with 0"},
    {"Expand", "", REFUSED, "rank(in0) == rank(out0) and shape(in0)[0] != shape(out0)[0]",
     "it does not expand the batch axis"},

    {"Div", "", REFUSED, "broadcasts() and not settled(in1) and pattern() != 'norm'",
     "it does not broadcast in a division"},
    {"Pow", "", REFUSED, "values(in1) < 0", "it takes no negative exponent"},
    {"Pow", "", REFUSED, "count(in0) > 1 and count(in1) > 1",
     "the base or the exponent must be a single number"},
    {"Elu", "", REFUSED, "alpha != 1", "it takes only an alpha of 1"},
    {"Erf", "", REFUSED, "pattern() != 'gelu'", "it knows Erf only as a part of GELU"},
    {"Softplus", "", REFUSED, "pattern() != 'mish'", "it knows Softplus only as a part of Mish"},
    {"Softmax", "", REFUSED, "rank(in0) == 1", "it needs at least two axes"},
    {"ArgMax ArgMin", "", REFUSED, "keepdims", "it takes only a keepdims of 0"},
    {"GRU LSTM", "", REFUSED, "shape(in0)[1] != 1", "it takes only a batch of 1"},
    {0},
};

const Runtime rknn1_runtime = {.name = "rknn1",
                               .releases = releases,
                               .support = support,
                               .limits = limits,
                               .facts = rknn_facts,
                               .enforces_opsets = true,
                               .folds_constants = true};
