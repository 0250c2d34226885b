/* OpenCV's dnn module, with its own backend on the CPU. Version 5 has a new engine. */
#include "targets/opencv.h"
#include "targets/description.h"

/* Before 4.8, few operators read the inputs that were attributes up to opset 12. */
static const Release releases[] = {
    {"4.5.4", 0, 12, 0, 0},
    {"4.6", 0, 12, 0, 0},
    {"4.7", 0, 17, 12, 0},
    {"4.8", 0, 0, 17, 0},
    {"4.9", 0, 0, 17, 0},
    {"4.10", 0, 0, 17, 0},
    {"4.11", 0, 0, 17, 0},
    {"4.12", 0, 0, 17, 0},
    {"4.13", 0, 0, 17, 0},
    {"4.14", 0, 0, 17, 0},
    {"5.0", 0, 0, 0, 0},
    {"5.1", 0, 0, 0, 0},
    {0},
};

static const Support support[] = {
    {"", "Add AveragePool BatchNormalization Cast Clip Concat Constant ConstantOfShape Conv "
         "ConvTranspose CumSum DequantizeLinear Div Dropout Elu Exp Expand Flatten GRU Gather Gemm "
         "GlobalAveragePool GlobalMaxPool Identity InstanceNormalization LRN LSTM LeakyRelu "
         "LogSoftmax MatMul Max MaxPool Min Mish Mul Neg PRelu Pad Pow QLinearConv QLinearMatMul "
         "QuantizeLinear ReduceMax ReduceMean ReduceSum Relu Reshape Resize Shape Sigmoid Slice "
         "Softmax Split Squeeze Sub Sum Swish Tanh Transpose Unsqueeze Upsample "
         "com.microsoft::QLinearAdd com.microsoft::QLinearAveragePool com.microsoft::QLinearConcat "
         "com.microsoft::QLinearGlobalAveragePool com.microsoft::QLinearLeakyRelu "
         "com.microsoft::QLinearMul com.microsoft::QLinearSigmoid"},
    {"4.6..", "Abs Acos Acosh ArgMax ArgMin Asin Asinh Atan Atanh Ceil Celu Cos Cosh DepthToSpace "
              "Equal Erf Floor Greater HardSigmoid HardSwish Less Log MaxUnpool Not Reciprocal "
              "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMin ReduceProd ReduceSumSquare "
              "Round Selu Shrink Sign Sin Sinh Softplus Softsign SpaceToDepth Sqrt Tan "
              "ThresholdedRelu"},
    {"4.7..", "GreaterOrEqual LessOrEqual Range Scatter ScatterElements ScatterND Tile "
              "com.microsoft::QGemm"},
    {"4.8..", "Gelu LayerNormalization Where"},
    {"4.9..", "Einsum GatherElements com.microsoft::Attention com.microsoft::QLinearSoftmax"},
    {"4.10..", "GroupNormalization Mod"},
    {"4.11..", "Mean TopK"},
    {"4.14..", "DynamicQuantizeLinear RandomNormalLike"},
    {"5.0..", "AffineGrid And Attention BitShift BitwiseAnd BitwiseNot BitwiseOr BitwiseXor "
              "BlackmanWindow CastLike CenterCropPad DFT Det EyeLike GatherND GridSample "
              "HammingWindow HannWindow Hardmax If IsInf IsNaN Loop LpNormalization "
              "NegativeLogLikelihoodLoss NonMaxSuppression NonZero OneHot Or RMSNormalization "
              "RoiAlign RotaryEmbedding Size SoftmaxCrossEntropyLoss Trilu Unique Xor "
              "com.microsoft::GridSample"},
    {"5.1..", "BitCast CausalConvWithState Compress ConvInteger CumProd ImageDecoder "
              "LinearAttention LpPool MatMulInteger RNN Scan SimplifiedLayerNormalization "
              "ai.onnx.preview::FlexAttention com.microsoft::GroupQueryAttention "
              "com.microsoft::MatMulNBits com.microsoft::MultiHeadAttention "
              "com.microsoft::SkipSimplifiedLayerNormalization"},
    {0},
};

#define ARITHMETIC "Add Sub Mul Div Sum"
#define COMPARISONS "Equal Greater Less GreaterOrEqual LessOrEqual"
#define BROADCASTING ARITHMETIC " Max Min Mean Mod Pow Where " COMPARISONS
#define REDUCTIONS                                                                                 \
    "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd "    \
    "ReduceSum ReduceSumSquare"
/* The sources of a constant whose true rank the importer of OpenCV 4 remembers. */
#define KEEP_RANK "['initializer', 'Constant', 'Cast', 'Concat', 'Flatten', 'Range']"
#define POOLS "AveragePool MaxPool"
#define FLOATS "[float16, float32, float64]"
#define INTEGERS "[int8, int16, int32, int64, uint8, uint16, uint32, uint64]"

static const Limit limits[] = {
#include "targets/opencv_tensors.def"

#include "targets/opencv_layers.def"
    {0},
};

const Runtime opencv_runtime = {.name = "opencv",
                                .releases = releases,
                                .support = support,
                                .limits = limits,
                                .facts = opencv_facts};
