#include "targets/description.h"

static const Release releases[] = {
    {"1.4.0", 9, 9, 0, 3},
    {"1.6.0", 11, 11, 0, 6},
    {"1.6.1", 11, 11, 0, 6},
    {"1.7.0", 11, 11, 0, 6},
    {"1.7.1", 11, 11, 0, 6},
    {"1.7.5", 8, 12, 0, 6},
    {0},
};

static const Support support[] = {
    {"", "Add AveragePool BatchNormalization Clip Concat Conv ConvTranspose Div Flatten "
         "Floor Gemm LeakyRelu MatMul MaxPool Mul PRelu Relu Reshape Slice Softmax Split "
         "Squeeze Sub Transpose"},
    {"..1.7.1", "DepthToSpace GlobalAveragePool LRN SpaceToDepth Sum"},
    {"1.6.0..", "Elu Exp Gather InstanceNormalization LSTM Log LogSoftmax ReduceMax ReduceMean "
                "ReduceMin ReduceSum Sigmoid Sqrt Tanh Unsqueeze"},
    {"1.6.0..1.7.1", "Cast Dropout GRU GlobalMaxPool Identity Upsample"},
    {"1.7.0..", "Expand HardSwish Resize"},
    {"1.7.0..1.7.1", "DequantizeLinear QuantizeLinear Reciprocal"},
    {"1.7.5..", "Abs ArgMax ArgMin CumSum HardSigmoid Pad Pow ReduceProd Round Sin"},
    {0},
};

static const Limit limits[] = {
    {"Slice", "", REFUSED, "steps() != 1", "it slices only with steps of 1"},
    {0},
};

const Runtime rknn1_runtime = {.name = "rknn1",
                               .releases = releases,
                               .support = support,
                               .limits = limits,
                               .enforces_opsets = true};
