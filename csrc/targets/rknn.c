/* RKNN-Toolkit2. From 2.2.0 on, the rows follow what its converter and compiler do. Before that,
 * and for the kernels of a board, they follow Rockchip's lists. See docs/targets/rknn.md. */
#include "targets/rknn_facts.h"

static const Release releases[] = {
    {"1.0.0", 0, 12, 0, 0}, {"1.1.0", 0, 12, 0, 0}, {"1.2.0", 0, 12, 0, 0},
    {"1.3.0", 0, 12, 0, 0}, {"1.4.0", 0, 12, 0, 0}, {"1.5.0", 0, 12, 0, 0},
    {"1.5.2", 0, 12, 0, 0}, {"1.6.0", 0, 19, 0, 0}, {"2.0.0", 0, 19, 0, 0},
    {"2.1.0", 0, 19, 0, 0}, {"2.2.0", 0, 19, 0, 0}, {"2.3.0", 0, 19, 0, 0},
    {"2.3.2", 0, 19, 0, 0}, {"2.5.0", 0, 19, 0, 0}, {0},
};

/* An operator that the compiler leaves to a kernel of the user's own counts as missing, although
 * the simulator runs it. */
static const Support support[] = {
    {"", "Add AveragePool BatchNormalization Clip Concat Constant ConstantOfShape Conv "
         "ConvTranspose DepthToSpace Div Dropout Flatten Gemm GlobalAveragePool GlobalMaxPool "
         "Greater HardSigmoid Identity LRN LeakyRelu Less LpNormalization MatMul Max MaxPool "
         "MaxRoiPool MaxUnpool Mul PRelu Pad Pow Range ReduceMean ReduceSum Relu Reshape Resize "
         "ReverseSequence RoiAlign Shape Slice Softmax SpaceToDepth Split Squeeze Tanh Tile "
         "Transpose Unsqueeze Upsample"},
    {"1.1.0..", "ArgMax ArgMin Gather ReduceMax ReduceMin"},
    {"1.2.0..", "Cast Elu Exp GRU HardSwish InstanceNormalization LSTM Sigmoid Sqrt"},
    {"1.3.0..", "Sub"},
    {"1.3.0..1.5.2", "Min"},
    {"1.4.0..", "DequantizeLinear Equal Erf GreaterOrEqual If LessOrEqual LogSoftmax "
                "QuantizeLinear Softplus Where"},
    {"1.5.0..", "Cos ScatterND Sin"},
    {"1.6.0..", "ReduceL2"},
    {"2.0.0..", "And Floor GatherElements Mod"},
    {"2.1.0..", "Expand LayerNormalization Log"},
    {"2.2.0..", "Abs CumSum Einsum GatherND Hardmax Neg Not OneHot Reciprocal Round Sum "
                "ThresholdedRelu TopK"},
    {"2.5.0..", "GridSample ReduceLogSumExp"},
    {0},
};

/* What the NPU cannot do goes to the CPU, on the chips that have a kernel for it there. */
#define OFF_NPU(operators, releases, when, why)                                                    \
    {operators, releases, ON_CPU, "(" when ") and not settled(out0) and cpu_kernel()", why},       \
        {operators, releases, REFUSED, "(" when ") and not settled(out0) and not cpu_kernel()",    \
         why ", and this chip has no CPU kernel for it"}

#define INTEGERS "[int8, int16, int32, int64]"
#define SMALLEST_CHIPS "'rk2118', 'rv1103b', 'rv1106b'"

static const Limit limits[] = {
    /* The interface, and types */
    {"input", "", REFUSED, "kind(in0) == 'tensor' and not static(in0)", NEEDS_FIXED_SIZES},
    {"input output", "", REFUSED, "kind(in0) != 'tensor'", "it takes only tensors"},
    {"input output", "", REFUSED, "count(in0) == 0", "it takes no empty tensor"},
    {"input", "2.2.0..", REFUSED, "rank(in0) == 0",
     "it takes no scalar input; export it with the shape [1]"},
    {"input", "", REFUSED,
     "type(in0) not in [float32, float16, float64, int8, uint8, int32, int64, bool]",
     "it takes no input of this type"},
    {"output", "2.2.0..", WRONG, "settled(in0)",
     "it drops an output that does not depend on the elements of the inputs"},
    {"*", "", REFUSED,
     "(type(ins) in [uint8, uint16, uint32, uint64, bfloat16, string] or "
     "type(outs) in [uint8, uint16, uint32, uint64, bfloat16, string]) and "
     "made_by(out0) not in ['QuantizeLinear', 'DequantizeLinear']",
     "its compiler stops at unsigned integers, bfloat16 and strings, except uint8 that stands for "
     "quantized numbers"},
    {"Abs Gemm MatMul Einsum", "", REFUSED, "type(in0) in " INTEGERS " and not settled(out0)",
     "it has this operator only for floats"},
    {"CumSum", "..2.3.2", REFUSED, "type(in0) in " INTEGERS " and not settled(out0)",
     "it has this operator only for floats"},
    {"Clip", "", REFUSED, "type(in0) in [int8, int16, int32]", "it clips only floats and int64"},
    {"Max", "", REFUSED, "type(in0) in [int8, int16]", "it has no Max for narrow integers"},
    {"Pad", "..2.3.2", REFUSED, "type(in0) == int64 and not settled(out0)",
     "its compiler crashes on int64"},
    {"Pad", "2.2.0..", REFUSED, "type(in0) == int32 and present(in2) and not settled(out0)",
     "it widens an int32 filler to int64, and then rejects the node"},
    {"Div Mod", "2.2.0..", REFUSED,
     "type(in1) in [int32, int64] and made_by(in1) == 'input' and not (has(fmod) and fmod)",
     "it crashes on an integer divisor that is an input of the model"},

    /* Operands that must be known when it compiles */
    {"ConstantOfShape Range", "", REFUSED, "not settled(ins)", "it needs constant operands"},
    {"BatchNormalization CumSum DequantizeLinear Expand OneHot PRelu QuantizeLinear ReduceL2 "
     "ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceSum Reshape Resize Slice Split Squeeze "
     "Tile TopK Unsqueeze Upsample",
     "", REFUSED, "not settled(ins[1:])", "it needs every operand but the first to be constant"},
    {"If", "", REFUSED, "not settled(in0)", "it needs a constant condition"},
    {"If", "2.2.0..", WRONG, "settled(in0)",
     "it takes the result for a constant, whatever the branch reads from the model"},
    {"Pad", "", REFUSED, "not settled([in1, in3])", "it needs constant pads and axes"},
    {"GRU LSTM", "", REFUSED, "not settled([in1, in2, in3])", "it needs constant weights"},
    {"ConvTranspose", "", REFUSED, "not settled(in1)", "its compiler needs constant weights"},
    {"Conv", "..1.5.2", REFUSED, "not settled(in1)", "its compiler needs constant weights"},
    {"Gemm", "..1.3.0", REFUSED, "not settled(in0) and not settled(in1)",
     "one factor must be constant"},

    /* Single operators */
    {"AveragePool MaxPool", "", REFUSED, "dilations != 1", "its compiler has no dilated pooling"},
    {"Add Div Mul Sub", "2.5.0..", REFUSED,
     "settled(ins) and not settled(out0) and "
     "(rank(out0) > 5 or rank(out0) == 5 and shape(out0)[0] > 1)",
     "it fails on a constant operand beyond four axes, unless the fifth is a leading 1"},
    {"Conv", "", WRONG, "rank(in0) == 5 and dilations[0] > 1", "it misplaces a dilation in depth"},
    {"MaxPool", "", REFUSED, "rank(in0) > 4", "it pools over at most two spatial axes"},
    {"MaxUnpool", "", REFUSED, "rank(in0) > 5", "it takes at most three spatial axes"},
    {"MaxUnpool", "", REFUSED, "not settled(in2)", "it needs a constant output shape"},
    {"BatchNormalization", "", REFUSED, "training_mode", "it has no training mode"},
    {"Constant ConstantOfShape", "2.2.0..", REFUSED, "not has(value)",
     "it reads only the attribute value, and needs it"},
    {"Dropout", "", WRONG, "used(out1)", "it drops the mask"},
    {"Einsum", "", REFUSED, "takes_diagonal()", "it takes no diagonals"},
    {"Einsum", "", REFUSED, "' ' in equation or '->' not in equation",
     "it reads only equations with an arrow and without spaces"},
    {"Einsum", "..2.3.2", REFUSED, "rank(out0) == 0 and len(ins) > 1",
     "it has no product that gives a scalar"},
    {"Erf", "..2.0.0", REFUSED, "pattern() != 'gelu'", "it knows Erf only as a part of GELU"},
    {"Sqrt", "..1.3.0", REFUSED, "pattern() != 'norm'",
     "it knows Sqrt only as a part of a layer normalization"},
    {"GRU LSTM", "", REFUSED, "not present(out0)", "it needs the first output to be named"},
    {"GRU", "2.2.0..", REFUSED, "present(out0) and not used(out0)",
     "it fails if only the last state is used"},
    {"GRU LSTM", "", REFUSED, "layout", "it takes only sequences whose first axis is time"},
    {"LSTM", "", REFUSED, "not present(in3) and len(ins) > 3",
     "its compiler crashes if the bias is omitted and a later operand is not"},
    {"LSTM", "", REFUSED, "present(in7) or input_forget",
     "it has neither peepholes nor a coupled forget gate"},
    {"LSTM", "..1.4.0", REFUSED, "shape(in0)[1] != 1", "it takes only a batch of 1"},
    {"GRU", "..2.1.0", REFUSED, "shape(in0)[1] != 1", "it takes only a batch of 1"},
    {"LayerNormalization", "", REFUSED, "settled(in1) and not (has(axis) and has(epsilon))",
     "it needs axis and epsilon to be written out"},
    {"LayerNormalization", "", WRONG, "settled(in1) and used([out1, out2])",
     "it drops the mean and the inverse deviation"},
    {"MatMul", "", REFUSED,
     "rank(in0) > 2 and rank(in1) > 2 and "
     "count(out0) / shape(out0)[-1] > count(in0) / shape(in0)[-1] and "
     "count(out0) / shape(out0)[-2] > count(in1) / shape(in1)[-2]",
     "it broadcasts the batch axes of only one factor"},
    {"Max", "", REFUSED, "len(ins) == 1", "its compiler crashes on a single operand"},
    {"Pad", "", REFUSED, "present(in3)", "it does not read the operand axes"},
    {"QuantizeLinear DequantizeLinear", "", REFUSED, "count(in1) > 1",
     "it takes a scale for each channel only for weights"},
    {"Resize", "", REFUSED, "mode == 'cubic'", "it has no cubic interpolation"},
    {"Resize Upsample", "", REFUSED, "rank(in0) > 4", "it resizes at most 4-D tensors"},
    {"RoiAlign", "", REFUSED, "mode == 'max'", "it only averages"},
    {"Slice", "1.3.0", REFUSED, "steps() != 1", "it slices only with steps of 1"},
    {"Softmax", "2.2.0..", REFUSED, "rank(attention_keys()) > 2 and settled(attention_keys())",
     "it fails as it fuses an attention whose keys are constant"},
    {"Split", "", REFUSED, "has(num_outputs) and shape(in0)[front_axis()] % num_outputs != 0",
     "it makes equal parts, even if the axis does not divide evenly"},

    /* What leaves the NPU */
    OFF_NPU("And ArgMax ArgMin Cos Equal Exp Floor GatherElements GatherND GreaterOrEqual "
            "GridSample LRN Less LessOrEqual Log LogSoftmax MaxRoiPool MaxUnpool Mod Not OneHot "
            "ReduceLogSumExp ReduceMax ReduceMin ReverseSequence RoiAlign Round ScatterND Sin "
            "SpaceToDepth TopK",
            "", "true", "the NPU does not have this operator"),
    OFF_NPU("Greater", "", "chip not in ['rk3576', 'rv1126b']", "this NPU has no Greater"),
    OFF_NPU("Softmax Hardmax", "", "chip in ['rk3566', 'rk3568']",
            "this NPU does not have this operator"),
    OFF_NPU("GRU", "", "chip in ['rv1103', 'rv1106', " SMALLEST_CHIPS "]", "this NPU has no GRU"),
    OFF_NPU("Erf", "2.1.0..", "pattern() != 'gelu'", "the NPU has Erf only as a part of GELU"),
    OFF_NPU("Slice", "..1.2.0 1.4.0..", "steps() != 1", "the NPU slices only with steps of 1"),
    OFF_NPU("Gather", "", "not settled(in1)", "the NPU gathers only at constant indices"),
    OFF_NPU("Div Reciprocal", "", "(len(ins) == 1 or settled(in0)) and pattern() != 'norm'",
            "the NPU does not divide a constant by a tensor"),
    OFF_NPU("Pow", "", "not settled(in1) or values(in1) not in [0, 1, 2, 3, 0.5, -0.5]",
            "the NPU has only the exponents 0, 1, 2, 3, 0.5 and -0.5"),
    OFF_NPU("Max", "", "rank(ins) < 4", "the NPU has Max only for operands of four axes"),
    OFF_NPU("Pad", "", "mode == 'wrap' or padding() < 0", "the NPU neither wraps nor crops"),
    OFF_NPU("Tile", "", "(shape(in0) > 1) * (values(in1) > 1)",
            "the NPU repeats only axes of size 1"),
    OFF_NPU("MaxPool", "", "used(out1)", "the NPU does not return the indices"),
    OFF_NPU("AveragePool", "", "not count_include_pad and pads > 0",
            "the NPU always counts the padding"),
    OFF_NPU("ConvTranspose", "", "strides not in [1, 2, 4, 8, 16]",
            "the NPU has only strides that are powers of 2"),
    OFF_NPU("Resize Upsample", "", "mode == 'linear' and factors() > 1 and factors() % 1 != 0",
            "the NPU interpolates only by whole factors"),
    {0},
};

const Runtime rknn_runtime = {
    .name = "rknn",
    .releases = releases,
    .support = support,
    .limits = limits,
    .facts = rknn_facts,
    .chips = "rk3588 rk3576 rk3568 rk3566 rk3562 rk2118 rv1126b rv1106 rv1106b rv1103 rv1103b",
    .enforces_opsets = true,
    .folds_constants = true,
    .never_folds = "CastLike Constant ConstantOfShape"};
