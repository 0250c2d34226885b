#include "targets/description.h"

static const Release releases[] = {
    {"1.0.0", 12, 12, 0, 0}, {"1.1.0", 12, 12, 0, 0},
    {"1.2.0", 12, 12, 0, 0}, {"1.3.0", 12, 12, 0, 0},
    {"1.4.0", 12, 12, 0, 0}, {"1.5.0", 12, 12, 0, 0},
    {"1.5.2", 12, 12, 0, 0}, {"1.6.0", 12, 19, 0, 0},
    {"2.0.0", 12, 19, 0, 0}, {"2.1.0", 12, 19, 0, 0},
    {"2.2.0", 12, 19, 0, 0}, {"2.3.0", 12, 19, 0, 0},
    {"2.3.2", 12, 19, 0, 0}, {0},
};

static const Support support[] = {
    {"", "Add AveragePool BatchNormalization Clip Concat Conv ConvTranspose DepthToSpace "
         "Div Flatten Gemm GlobalAveragePool GlobalMaxPool Greater HardSigmoid LRN "
         "LeakyRelu Less LpNormalization MatMul Max MaxPool MaxRoiPool MaxUnpool Mul PRelu "
         "Pad Pow ReduceMean ReduceSum Relu Reshape Resize ReverseSequence RoiAlign Slice "
         "Softmax SpaceToDepth Split Squeeze Tanh Tile Transpose"},
    {"..1.3.0", "Upsample"},
    {"1.1.0..", "ArgMax ArgMin Gather ReduceMax ReduceMin"},
    {"1.2.0..", "Cast Elu Exp GRU HardSwish InstanceNormalization LSTM Sigmoid"},
    {"1.3.0..", "Min Sub"},
    {"1.4.0", "Det ReduceSumSquare"},
    {"1.4.0..", "Constant ConstantOfShape DequantizeLinear Dropout Equal EyeLike GreaterOrEqual "
                "Identity If LessOrEqual LogSoftmax QuantizeLinear Shape Size Softplus Sqrt "
                "Unsqueeze Where"},
    {"1.5.0..", "Cos ScatterND Sin"},
    {"2.1.0..", "And Erf Expand Floor GatherElements LayerNormalization Log "
                "MeanVarianceNormalization Mish Mod"},
    {0},
};

static const Limit limits[] = {
    {"Slice", "", ON_CPU, "steps() != 1", "it slices only with steps of 1"},
    {0},
};

const Runtime rknn_runtime = {.name = "rknn",
                              .releases = releases,
                              .support = support,
                              .limits = limits,
                              .enforces_opsets = true};
