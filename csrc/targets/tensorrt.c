#include "targets/description.h"

static const Release releases[] = {
    {"7.2", 7, 11, 11, 0},  {"8.0", 7, 13, 13, 0},
    {"8.2", 7, 13, 13, 0},  {"8.4", 7, 17, 17, 0},
    {"8.5", 7, 17, 17, 0},  {"8.6", 7, 17, 17, 0},
    {"9.3", 7, 19, 19, 0},  {"10.0", 7, 20, 19, 0},
    {"10.1", 7, 20, 19, 0}, {"10.3", 7, 20, 19, 0},
    {"10.8", 7, 20, 19, 0}, {"10.15", 7, 24, 19, 0},
    {"11.1", 7, 24, 19, 0}, {0},
};

static const Support support[] = {
    {"", "Abs Acos Acosh Add And ArgMax ArgMin Asin Asinh Atan Atanh AveragePool "
         "BatchNormalization Cast Ceil Celu Clip Concat Constant ConstantOfShape Conv "
         "ConvTranspose Cos Cosh CumSum DepthToSpace DequantizeLinear Div Dropout Elu "
         "Equal Erf Exp Expand EyeLike Flatten Floor GRU Gather GatherElements Gemm "
         "GlobalAveragePool GlobalLpPool GlobalMaxPool Greater GreaterOrEqual HardSigmoid "
         "Identity If InstanceNormalization LRN LSTM LeakyRelu Less LessOrEqual Log "
         "LogSoftmax Loop LpNormalization LpPool MatMul Max MaxPool Mean Min Mul Neg Not "
         "Or PRelu Pad Pow QuantizeLinear RNN RandomUniform RandomUniformLike Range "
         "Reciprocal ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean "
         "ReduceMin ReduceProd ReduceSum ReduceSumSquare Relu Reshape Resize "
         "ReverseSequence Scan Selu Shape Sigmoid Sin Sinh Size Slice Softmax Softplus "
         "Softsign SpaceToDepth Split Sqrt Squeeze Sub Sum Tan Tanh ThresholdedRelu Tile "
         "TopK Transpose Unsqueeze Upsample Where"},
    {"10.0..", "Gelu Mish"},
    {"10.1..", "DeformConv"},
    {"10.15..", "Attention RMSNormalization RotaryEmbedding TensorScatter"},
    {"10.8..", "BlackmanWindow HammingWindow HannWindow STFT"},
    {"11.1..", "Swish"},
    {"8.0..", "NonMaxSuppression"},
    {"8.2..", "Einsum GatherND IsNaN Round Scatter ScatterElements ScatterND Sign"},
    {"8.4..", "HardSwish Shrink Xor"},
    {"8.5..", "GridSample MeanVarianceNormalization Mod NonZero OneHot RandomNormal "
              "RandomNormalLike RoiAlign Trilu"},
    {"8.6..", "GroupNormalization IsInf LayerNormalization"},
    {"9.3..", "CastLike Hardmax"},
    {0},
};

static const Limit limits[] = {
    {"GridSample", "", REFUSED, "rank(in0) != 4", "it samples only 4-D inputs"},
    {"GridSample", "", WRONG, "has(mode) and mode in ['linear', 'cubic']",
     "it knows only the mode names of opset 16, and runs the newer ones as nearest"},
    {0},
};

const Runtime tensorrt_runtime = {
    .name = "tensorrt", .releases = releases, .support = support, .limits = limits};
