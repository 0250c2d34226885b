/* Apache TVM: the Relay frontend up to 0.19, and the Relax frontend from 0.20. */
#include "targets/description.h"
#include "targets/tvm_facts.h"

/* No release looks at the opset, other than to pick its newest converter that is not newer. The
 * bounds are those outside which common operators have no converter that fits. */
static const Release releases[] = {
    {"0.6", 0, 10, 9, 0},
    {"0.7", 0, 12, 11, 0},
    {"0.8", 0, 13, 12, 0},
    {"0.9", 0, 17, 0, 0},
    {"0.10", 0, 17, 0, 0},
    {"0.11", 0, 17, 0, 0},
    {"0.12", 0, 17, 0, 0},
    {"0.13", 0, 17, 0, 0},
    {"0.14", 0, 17, 0, 0},
    {"0.15", 0, 17, 0, 0},
    {"0.16", 0, 17, 0, 0},
    {"0.17", 0, 17, 0, 0},
    {"0.18", 0, 17, 0, 0},
    {"0.19", 0, 17, 0, 0},
    {"0.20", 13, 17, 0, 0},
    {"0.21", 13, 0, 0, 0},
    {"0.22", 13, 0, 0, 0},
    {"0.23", 13, 0, 0, 0},
    {"0.24", 13, 0, 0, 0},
    {"0.25", 13, 0, 0, 0},
    {"0.26", 11, 0, 0, 0},
    {"0.27", 11, 0, 0, 0},
    {0},
};

/* The domain is never read. So "Attention" is com.microsoft's, and not the standard one. */
static const Support support[] = {
    {"", "Abs Add And ArgMax ArgMin AveragePool BatchNormalization Cast Ceil Clip Concat "
         "Constant ConstantOfShape Conv ConvTranspose DepthToSpace Div Elu Equal Erf Exp "
         "Flatten Floor Gather Gemm GlobalAveragePool GlobalMaxPool Greater HardSigmoid "
         "Identity InstanceNormalization LeakyRelu Less Log LogSoftmax MatMul Max MaxPool "
         "Mean Min Mul Neg Not OneHot Or PRelu Pad Pow Reciprocal ReduceMax ReduceMean "
         "ReduceMin ReduceProd ReduceSum Relu Reshape Selu Shape Sigmoid Sign Slice "
         "Softmax Softsign SpaceToDepth Split Sqrt Squeeze Sub Sum Tanh ThresholdedRelu "
         "Tile Transpose Unsqueeze Where"},
    {"..0.19 0.22..", "Upsample"},
    {"..0.19 0.23..", "LRN"},
    {"..0.19 0.26..", "Dropout"},
    {"0.7..", "Cos Cosh Expand GatherElements GatherND IsInf IsNaN LpPool Mod NonZero ReduceL1 "
              "ReduceL2 ReduceLogSum ReduceLogSumExp ReduceSumSquare Resize Round Scatter "
              "ScatterElements Sin Sinh Tan TopK Xor"},
    {"0.7..0.19", "GRU LSTM"},
    {"0.7..0.19 0.24..", "MaxRoiPool RoiAlign"},
    {"0.8..", "Acos Acosh Asin Asinh Atan Atanh BitShift Compress CumSum Einsum EyeLike "
              "GlobalLpPool GreaterOrEqual Hardmax LessOrEqual MaxUnpool Range ScatterND Shrink "
              "Size Softplus Unique"},
    {"0.8..0.19", "Celu ConvInteger Loop NegativeLogLikelihoodLoss QLinearConv QLinearMatMul "
                  "RandomUniform ReverseSequence SoftmaxCrossEntropyLoss "
                  "com.microsoft::QLinearAdd com.microsoft::QLinearAveragePool "
                  "com.microsoft::QLinearConcat com.microsoft::QLinearGlobalAveragePool "
                  "com.microsoft::QLinearLeakyRelu com.microsoft::QLinearMul "
                  "com.microsoft::QLinearSigmoid ai.onnx.preview.training::Adagrad "
                  "ai.onnx.preview.training::Adam ai.onnx.preview.training::Momentum"},
    {"0.8..0.19 0.22..", "NonMaxSuppression"},
    {"0.8..0.19 0.24..", "DequantizeLinear DynamicQuantizeLinear If QuantizeLinear"},
    {"0.9..", "ConcatFromSequence Gelu HardSwish MeanVarianceNormalization SequenceConstruct "
              "SequenceInsert com.microsoft::Attention com.microsoft::BiasGelu "
              "com.microsoft::EmbedLayerNormalization com.microsoft::Gelu "
              "com.microsoft::SkipLayerNormalization"},
    {"0.9..0.19",
     "RandomNormal RandomNormalLike RandomUniformLike Scan ai.onnx.ml::LinearRegressor"},
    {"0.9..0.19 0.24..", "MatMulInteger com.microsoft::MatMulInteger16"},
    {"0.10..", "Trilu"},
    {"0.10..0.19", "Multinomial RNN"},
    {"0.11..", "LayerNormalization"},
    {"0.11..0.19 0.22..", "com.microsoft::FastGelu"},
    {"0.11..0.19 0.24..",
     "GridSample Optional OptionalGetElement OptionalHasElement com.microsoft::GridSample"},
    {"0.11..0.19 0.27..", "CastLike"},
    {"0.12..", "BitwiseAnd BitwiseOr BitwiseXor SequenceAt SequenceEmpty SequenceErase "
               "SequenceLength SplitToSequence"},
    {"0.12..0.19", "Bernoulli DFT com.microsoft::QAttention com.microsoft::QGemm "
                   "com.microsoft::QLinearSoftmax"},
    {"0.12..0.19 0.21..", "BitwiseNot"},
    {"0.14..", "Mish"},
    {"0.24..", "AffineGrid"},
    {"0.25..", "RMSNormalization"},
    {"0.26..", "GroupNormalization"},
    {0},
};

#define POOLS "AveragePool MaxPool LpPool"
#define PLAIN_REDUCTIONS "ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd"
#define COMPOUND_REDUCTIONS "ReduceL1 ReduceL2 ReduceLogSum ReduceSumSquare"
#define SAME_PADDING "auto_pad in ['SAME_UPPER', 'SAME_LOWER']"
/* Where the Softmax of opsets below 13, which joins the axes from `axis` on, is another one. */
#define JOINS_AXES "opset < 13 and shape(in0)[front_axis() + 1:] != 1"

static const Limit limits[] = {
    {"function", "", REFUSED, NULL, "it does not read the functions in a model"},
    {"Constant", "", REFUSED, "not has(value)", "it reads only the attribute `value`"},
    {"MaxPool", "", REFUSED, "present(out1)", "it does not compute the indices"},
    {"Elu Selu ThresholdedRelu", "", REFUSED, "type(in0) != float32", "it takes only float32"},
    {"Gelu", "..0.23", WRONG, "approximate == 'tanh'", "it ignores `approximate`"},
    {"Softmax LogSoftmax Hardmax", "..0.7 0.20..0.23", WRONG, JOINS_AXES,
     "it normalizes along one axis, whereas this opset joins it with the later ones"},
    {"Gather", "..0.7 0.20..0.24", WRONG,
     "values(in1) < 0 and not constant(in0) and made_by(in0) != 'Shape'",
     "it does not count negative indices from the end"},
    {"ScatterElements ScatterND", "..0.11", WRONG, "reduction != 'none'", "it ignores `reduction`"},
    {"Shape", "..0.8 0.20..0.25", WRONG, "start != 0 or has(end)", "it ignores `start` and `end`"},
    {"Reshape", "..0.8 0.20..0.26", WRONG, "allowzero and values(in1) == 0",
     "it ignores `allowzero`"},
    {"Pad", "..0.25", REFUSED, "mode == 'wrap'", "it lacks the mode 'wrap'"},
    {"Pad", "..0.25", REFUSED, "present(in3)", "it does not read `axes`"},
    {"Resize", "", REFUSED, "rank(in0) < 3 or rank(in0) > 5", "it takes only ranks 3 to 5"},
    {"Resize", "", WRONG, "factors()[:2] != 1", "it leaves the first two axes as they are"},
    {"Resize", "", WRONG, "has(axes) and (len(axes) != rank(in0) or axes[1:] < axes[:-1])",
     "it ignores `axes`"},
    {"Resize", "", WRONG, "antialias and mode != 'nearest' and factors() < 1",
     "it ignores `antialias`"},
    {"Resize", "", WRONG, "keep_aspect_ratio_policy != 'stretch'",
     "it ignores `keep_aspect_ratio_policy`"},
    {"Resize", "", REFUSED, "coordinate_transformation_mode == 'half_pixel_symmetric'",
     "it lacks the coordinates 'half_pixel_symmetric'"},
    {"Resize", "", WRONG, "rounds_size()",
     "it samples by the ratio of the sizes, which differs from a scale that gives no whole size"},
    {"Split", "..0.19", REFUSED,
     "not present(in1) and not has(split) and shape(in0)[front_axis()] % len(outs) != 0",
     "it splits only into equal parts unless the sizes are given"},
    {"Gemm", "", REFUSED, "transA and rank(in0) != 2 or transB and rank(in1) != 2",
     "it transposes only matrices"},
    {"ScatterElements ScatterND", "0.12..", REFUSED, "reduction == 'mean'",
     "it lacks the reduction 'mean'"},
    {"AveragePool LpPool", "0.8..", WRONG, SAME_PADDING " and dilations != 1",
     "it ignores `dilations` as it pads"},
    {"MeanVarianceNormalization", "", REFUSED, "type(in0) != float32", "it takes only float32"},
#include "targets/tvm_relax.def"
#include "targets/tvm_relay.def"
    {0},
};

const Runtime tvm_runtime = {.name = "tvm",
                             .releases = releases,
                             .support = support,
                             .limits = limits,
                             .facts = tvm_facts,
                             .trusts_first_import = "..0.10"};
