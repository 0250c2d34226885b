/* OpenVINO's ONNX front end, with the CPU plugin at float32 precision. */
#include "targets/description.h"

static const Release releases[] = {
    {"2022.3", 0, 17, 0, 0}, {"2023.3", 0, 17, 0, 0}, {"2024.6", 0, 0, 17, 0},
    {"2025.4", 0, 0, 20, 0}, {"2026.5", 0, 0, 0, 0},  {0},
};

static const Support support[] = {
    {"", "Abs Acos Acosh Add And ArgMax ArgMin Asin Asinh Atan Atanh AveragePool "
         "BatchNormalization BitShift Cast CastLike Ceil Celu Clip Compress Concat Constant "
         "ConstantOfShape Conv ConvInteger ConvTranspose Cos Cosh CumSum DepthToSpace "
         "DequantizeLinear Div Dropout DynamicQuantizeLinear Einsum Elu Equal Erf Exp Expand "
         "EyeLike Flatten Floor GRU Gather GatherElements GatherND Gemm GlobalAveragePool "
         "GlobalLpPool GlobalMaxPool Greater GreaterOrEqual GridSample HardSigmoid HardSwish "
         "Hardmax Identity If InstanceNormalization IsInf IsNaN LRN LSTM LayerNormalization "
         "LeakyRelu Less LessOrEqual Log LogSoftmax Loop LpNormalization MatMul "
         "MatMulInteger Max MaxPool Mean MeanVarianceNormalization Min Mod Mul Neg "
         "NegativeLogLikelihoodLoss NonMaxSuppression NonZero Not OneHot Or PRelu Pad Pow "
         "QLinearConv QLinearMatMul QuantizeLinear RNN RandomNormal RandomNormalLike "
         "RandomUniform RandomUniformLike Range Reciprocal ReduceL1 ReduceL2 ReduceLogSum "
         "ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum "
         "ReduceSumSquare Relu Reshape Resize ReverseSequence RoiAlign Round Scan Scatter "
         "ScatterElements ScatterND Selu Shape Shrink Sigmoid Sign Sin Sinh Size Slice "
         "Softmax SoftmaxCrossEntropyLoss Softplus Softsign SpaceToDepth Split Sqrt Squeeze "
         "Sub Sum Swish Tan Tanh ThresholdedRelu Tile TopK Transpose Trilu Unsqueeze "
         "Upsample Where Xor com.microsoft::Attention com.microsoft::BiasGelu "
         "com.microsoft::EmbedLayerNormalization com.microsoft::FusedConv "
         "com.microsoft::FusedGemm com.microsoft::SkipLayerNormalization "
         "com.microsoft::Trilu"},
    {"2023.3..", "BitwiseAnd BlackmanWindow DFT GroupNormalization HammingWindow HannWindow STFT "
                 "Unique com.microsoft::DequantizeLinear com.microsoft::QuantizeLinear"},
    {"2024.6..",
     "BitwiseNot BitwiseOr BitwiseXor CenterCropPad Gelu MaxRoiPool Mish "
     "Multinomial com.microsoft::GatherND com.microsoft::Gelu com.microsoft::MatMulNBits "
     "com.microsoft::Pad com.microsoft::QuickGelu"},
    {"2025.4..",
     "AffineGrid SequenceAt SimplifiedLayerNormalization SplitToSequence com.microsoft::BiasAdd "
     "com.microsoft::DynamicQuantizeMatMul com.microsoft::FastGelu "
     "com.microsoft::FusedMatMul com.microsoft::GroupQueryAttention "
     "com.microsoft::MatMulIntegerToFloat com.microsoft::QLinearAdd "
     "com.microsoft::QLinearAveragePool com.microsoft::QLinearConcat "
     "com.microsoft::QLinearLeakyRelu com.microsoft::QLinearMul "
     "com.microsoft::QLinearReduceMean com.microsoft::QLinearSigmoid "
     "com.microsoft::QLinearSoftmax com.microsoft::QLinearWhere com.microsoft::Range "
     "com.microsoft::RotaryEmbedding com.microsoft::SkipSimplifiedLayerNormalization"},
    {"2026.5..", "SequenceConstruct SequenceInsert Attention Col2Im ConcatFromSequence DeformConv "
                 "LpPool MaxUnpool RMSNormalization "
                 "RotaryEmbedding SequenceEmpty SequenceErase SequenceLength TensorScatter "
                 "com.microsoft::BifurcationDetector com.microsoft::DynamicQuantizeLSTM "
                 "com.microsoft::GatherBlockQuantized com.microsoft::GroupNorm "
                 "com.microsoft::MultiHeadAttention"},
    {0},
};

#define RECURRENT "LSTM GRU RNN"
/* The windows that ONNX keeps end before the padded input does. */
#define KEEPS_LATE_WINDOW                                                                          \
    "ceil_mode == 1 and ((shape(out0)[2:] - 1) * strides + kernel_shape < shape(in0)[2:] + "       \
    "pads[:len(strides)] + pads[len(strides):] or not has(pads) and "                              \
    "(shape(out0)[2:] - 1) * strides + kernel_shape < shape(in0)[2:]) and "                        \
    "not (has(dilations) and dilations != 1)"

static Datum captures(const Subject *subject, Datum unused) {
    (void)unused;
    for (int i = 0; i < subject->node->subgraph_count; i++) {
        const Graph *body = subject->node->subgraphs[i].graph;
        FOR_NODES (node, body)
            for (int j = 0; j < node->input_count; j++) {
                const Value *value = node_input(node, j);
                if (value && value->graph != body && !is_fixed_value(value))
                    return datum_number(1);
            }
    }
    return datum_number(0);
}

static const Fact facts[] = {{"captures", OF_NODE, captures}, {0}};

static const Limit limits[] = {
    {"input output", "", REFUSED, "kind(in0) != 'tensor'", "it takes and gives tensors only"},
    {"*", "", REFUSED,
     "type(ins) in ['float8e4m3fnuz', 'float8e5m2fnuz', 'int2', 'uint2', complex64, complex128] or "
     "type(outs) in ['float8e4m3fnuz', 'float8e5m2fnuz', 'int2', 'uint2']",
     "it does not have this element type"},
    {"Equal", "", REFUSED, "type(in0) == string", "it does not compare strings"},
    {"Add Sub Mul Div Mod BitShift BitwiseAnd BitwiseOr BitwiseXor", "", WRONG,
     "not fixed(out0) and (type(ins) in [int64, uint64]) * (abs(values(ins)) > 2147483647)",
     "the CPU plugin computes int64 as int32"},
    {"Constant", "", REFUSED, "opset < 13 and not has(value)",
     "before opset 13 it reads only the attribute value"},

    /* The CPU plugin needs the rank of every tensor. */
    {"Unsqueeze", "", REFUSED, "not fixed(ins[1:])", "its axes must be constants"},
    {"Squeeze", "", REFUSED, "not has(axes) and not present(in1) and not static(in0)",
     "with open sizes it needs axes"},
    {"ReduceLogSum", "", REFUSED, "not fixed(in1) and keepdims == 0",
     "without keepdims its axes must be constants"},
    {"Slice", "", REFUSED, "not fixed(in3) and fixed(in1) and fixed(in2)",
     "it crashes if only its axes are computed"},

    {"Mod", "", REFUSED, "fmod == 0 and type(in0) in [float16, bfloat16, float32, float64]",
     "floats need fmod"},
    {"Celu", "", REFUSED, "type(in0) != float32", "it takes float32 only"},
    {"ReduceMax ReduceMin", "", REFUSED, "opset < 13 and type(in0) in [int8, uint8]",
     "before opset 13 it takes no 8-bit integers"},
    {"ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd "
     "ReduceSumSquare",
     "..2023", WRONG, "present(in1) and not all(reduced())",
     "it ignores the input axes, and reduces all"},
    {"ReduceMean", "..2023", WRONG, "type(in0) in [int32, int64]",
     "it rounds the mean of integers"},
    {"Softmax", "..2025", WRONG, "opset in [11, 12] and shape(in0)[front_axis() + 1:] != 1",
     "it normalizes along one axis, where opsets 11 and 12 mean all from that one on"},
    {"Einsum", "..2024", REFUSED, "'...' in equation", "it has no ellipsis"},
    {"Dropout", "", REFUSED, "not fixed(in2) or values(in2) != 0", "it has no training mode"},
    {"MeanVarianceNormalization", "", WRONG, "has(epsilon)", "it ignores epsilon"},
    {"LayerNormalization", "2024..2025", REFUSED, "len(outs) > 1", "it gives no statistics"},
    {"LayerNormalization", "..2023 2026..", REFUSED,
     "rank(in1) < rank(in0) - front_axis() and count(in1) != 1 and shape(in0)[axis] != 1",
     "it does not broadcast its weights"},
    {"Pad", "", REFUSED, "mode == 'wrap'", "it has no mode wrap"},
    {"Pad", "", WRONG,
     "mode == 'constant' and fixed(in1) and not fixed(in2) and made_by(in2) != 'CastLike'",
     "it pads with 0 where only the value is computed"},
    {"Pad", "..2025", REFUSED, "present(in3)", "it does not read axes"},
    {"Shape", "..2023", WRONG, "has(start) and start != 0 or has(end)", "it ignores start and end"},
    {"Split", "..2024", REFUSED, "has(num_outputs) and shape(in0)[axis] % num_outputs != 0",
     "it needs sizes for unequal parts"},
    {"ScatterElements", "2022.3", REFUSED, "reduction != 'none'", "it has no reductions"},
    {"ScatterND", "..2025", REFUSED, "reduction != 'none'", "it has no reductions"},
    {"ScatterElements ScatterND", "2022.3", REFUSED, "values(in1) < 0",
     "its indices must not be negative"},
    {"SpaceToDepth", "", WRONG, "mode == 'CRD'", "it ignores mode"},
    {"ScatterElements ScatterND", "", REFUSED, "reduction == 'mean'", "it has no reduction mean"},
    {"SequenceInsert", "", REFUSED, "present(in2)", "it only appends"},
    {"Scan", "", REFUSED, "captures()", "its body must not read values from outside"},
    {"Unique", "", WRONG, "sorted == 0 and len(outs) == 1", "with one output it always sorts"},
    {"NonMaxSuppression", "", WRONG, "present(in2) and (not present(in3) or values(in3) == 0)",
     "it also drops a box whose overlap equals the threshold, so at 0 it keeps one"},
    {"GroupNormalization", "..2025", REFUSED, "opset >= 21",
     "it takes weights for each group, as in opset 18"},
    {"STFT", "..2025", REFUSED, "not fixed(in1)", "frame_step must be a constant"},
    {"Col2Im", "", REFUSED, "count(in1) != 2", "it makes images of two dimensions only"},
    {"Attention", "", WRONG, "left_window_size >= 0 or right_window_size >= 0",
     "it ignores a sliding window"},
    {"DFT", "", WRONG, "present(in2) and not fixed(in2)", "it ignores an axis that is computed"},
    {"MaxPool", "", WRONG, KEEPS_LATE_WINDOW,
     "with ceil_mode it keeps a last window that starts in the padding"},
    {"AveragePool", "..2025", WRONG, KEEPS_LATE_WINDOW,
     "with ceil_mode it keeps a last window that starts in the padding"},
    {"AveragePool", "..2024", WRONG, "dilations != 1", "it ignores dilations"},
    {"RoiAlign", "", WRONG, "mode == 'max'",
     "it takes the largest interpolated sample, and ONNX the largest weighted corner"},
    {"RoiAlign", "", WRONG, "opset < 16 and not has(sampling_ratio)",
     "its default sampling_ratio is 1"},
    {"GridSample", "", REFUSED, "rank(in0) != 4", "it takes rank 4"},
    {"GridSample", "..2025", REFUSED, "mode in ['linear', 'cubic'] and has(mode)",
     "it knows only the names of the modes from opset 16"},

    {"Resize", "", REFUSED,
     "coordinate_transformation_mode in ['half_pixel_symmetric', 'tf_crop_and_resize']",
     "it does not have this coordinate_transformation_mode"},
    {"Resize", "..2024", REFUSED, "has(axes)", "it does not read axes"},
    {"Resize", "", WRONG, "keep_aspect_ratio_policy != 'stretch'",
     "it ignores keep_aspect_ratio_policy"},
    {"Resize", "", WRONG,
     "antialias == 1 and mode != 'nearest' and (factors() < 1 or not fixed(ins[1:]))",
     "it ignores antialias"},
    {"Resize", "", WRONG, "exclude_outside == 1 and mode == 'cubic'", "it ignores exclude_outside"},
    {"Upsample", "", WRONG, "mode == 'nearest' and factors() % 1 != 0",
     "it rounds the place of a sample, where ONNX rounds down"},

    {RECURRENT, "", REFUSED, "not activations in ['Sigmoid', 'Tanh', 'Relu']",
     "it does not have this activation"},
    {"LSTM", "2022.3", REFUSED, "not fixed(in1) or not fixed(in2) or not fixed(in3)",
     "its weights must be constants"},
    {"LSTM", "", WRONG, "present(in7) or input_forget == 1",
     "it ignores peepholes and input_forget"},
    {0},
};

const Runtime openvino_runtime = {
    .name = "openvino", .releases = releases, .support = support, .limits = limits, .facts = facts};
