#include "targets/description.h"

static const Release releases[] = {
    {"0.6", 0, 0, 0, 0},  {"0.7", 0, 0, 0, 0},  {"0.8", 0, 0, 0, 0},  {"0.10", 0, 0, 0, 0},
    {"0.19", 0, 0, 0, 0}, {"0.20", 0, 0, 0, 0}, {"0.26", 0, 0, 0, 0}, {0},
};

static const Support support[] = {
    {"", "Abs Add And ArgMax ArgMin AveragePool BatchNormalization Cast Ceil Clip Concat "
         "Constant ConstantOfShape Conv ConvTranspose DepthToSpace Div Elu Equal Erf Exp "
         "Flatten Floor Gather Gemm GlobalAveragePool GlobalMaxPool Greater HardSigmoid "
         "Identity InstanceNormalization LeakyRelu Less Log LogSoftmax MatMul Max MaxPool "
         "Mean Min Mul Neg Not OneHot Or PRelu Pad Pow Reciprocal ReduceMax ReduceMean "
         "ReduceMin ReduceProd ReduceSum Relu Reshape Selu Shape Sigmoid Sign Slice "
         "Softmax Softsign SpaceToDepth Split Sqrt Squeeze Sub Sum Tanh ThresholdedRelu "
         "Tile Transpose Unsqueeze Where"},
    {"..0.19 0.26..", "Dropout LRN Upsample"},
    {"0.10..", "Attention ConcatFromSequence Gelu HardSwish MeanVarianceNormalization "
               "SequenceConstruct SequenceInsert Trilu"},
    {"0.10..0.19", "Multinomial RNN RandomNormal RandomNormalLike RandomUniformLike Scan"},
    {"0.10..0.19 0.26..", "MatMulInteger"},
    {"0.19", "Bernoulli CastLike DFT"},
    {"0.19 0.26..", "GridSample Optional OptionalGetElement OptionalHasElement"},
    {"0.19..", "BitwiseAnd BitwiseNot BitwiseOr BitwiseXor LayerNormalization Mish SequenceAt "
               "SequenceEmpty SequenceErase SequenceLength SplitToSequence"},
    {"0.26..", "AffineGrid GroupNormalization RMSNormalization"},
    {"0.7..", "Cos Cosh Expand GatherElements GatherND IsInf IsNaN LpPool Mod NonZero ReduceL1 "
              "ReduceL2 ReduceLogSum ReduceLogSumExp ReduceSumSquare Resize Round Scatter "
              "ScatterElements Sin Sinh Tan TopK Xor"},
    {"0.7..0.19", "GRU LSTM"},
    {"0.7..0.19 0.26..", "MaxRoiPool RoiAlign"},
    {"0.8..", "Acos Acosh Asin Asinh Atan Atanh BitShift Compress CumSum Einsum EyeLike "
              "GlobalLpPool GreaterOrEqual Hardmax LessOrEqual MaxUnpool Range ScatterND Shrink "
              "Size Softplus Unique"},
    {"0.8..0.19", "Celu ConvInteger Loop NegativeLogLikelihoodLoss QLinearConv QLinearMatMul "
                  "RandomUniform ReverseSequence SoftmaxCrossEntropyLoss"},
    {"0.8..0.19 0.26..",
     "DequantizeLinear DynamicQuantizeLinear If NonMaxSuppression QuantizeLinear"},
    {0},
};

static const Limit limits[] = {
    {"Pad Tile", "0.7..0.19", REFUSED, "initializer(in1)",
     "it makes the operator dynamic if its sizes are an initializer"},
    {0},
};

const Runtime tvm_runtime = {
    .name = "tvm", .releases = releases, .support = support, .limits = limits};
