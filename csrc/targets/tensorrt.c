/* TensorRT's ONNX parser. docs/targets/tensorrt.md names the sources; none of it was run. */
#include "targets/tensorrt.h"

/* From opset 20 on, GridSample has mode names that the parser does not know. */
static const Release releases[] = {
    {"7.2", 7, 11, 0, 0},    {"8.0", 7, 13, 0, 0},    {"8.2", 7, 13, 0, 0},
    {"8.4", 7, 17, 0, 0},    {"8.5", 7, 17, 0, 0},    {"8.6", 7, 17, 0, 0},
    {"9.0", 7, 19, 0, 0},    {"9.1", 7, 19, 0, 0},    {"9.2", 7, 19, 0, 0},
    {"9.3", 7, 19, 0, 0},    {"10.0", 7, 20, 19, 0},  {"10.1", 7, 20, 19, 0},
    {"10.2", 7, 20, 19, 0},  {"10.3", 7, 20, 19, 0},  {"10.4", 7, 20, 19, 0},
    {"10.5", 7, 20, 19, 0},  {"10.6", 7, 20, 19, 0},  {"10.7", 7, 20, 19, 0},
    {"10.8", 7, 20, 19, 0},  {"10.9", 7, 21, 19, 0},  {"10.10", 7, 21, 19, 0},
    {"10.11", 7, 21, 19, 0}, {"10.12", 7, 21, 19, 0}, {"10.13", 7, 21, 19, 0},
    {"10.14", 7, 23, 19, 0}, {"10.15", 7, 24, 19, 0}, {"10.16", 7, 24, 19, 0},
    {"11.0", 7, 24, 19, 0},  {"11.1", 7, 24, 19, 0},  {0},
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
    {"8.0..", "NonMaxSuppression"},
    {"8.2..", "Einsum GatherND IsNaN Round Scatter ScatterElements ScatterND Sign"},
    {"8.4..", "HardSwish Shrink Xor"},
    {"8.5..", "GridSample MeanVarianceNormalization Mod NonZero OneHot RandomNormal "
              "RandomNormalLike RoiAlign Trilu"},
    {"8.6..", "GroupNormalization IsInf LayerNormalization"},
    {"9.1..", "CastLike"},
    {"9.2..", "Hardmax"},
    {"10.0..", "Gelu Mish"},
    {"10.1..", "DeformConv"},
    {"10.4..", "BlackmanWindow HammingWindow HannWindow"},
    {"10.5..", "STFT"},
    {"10.14..", "Attention"},
    {"10.15..", "RMSNormalization RotaryEmbedding TensorScatter"},
    {"11.0..", "Swish"},

    /* The parser's own operators, and NVIDIA's plugins. It finds both by name, in any domain. */
    {"", "*::ImageScaler *::ParametricSoftplus *::ScaledTanh"},
    {"9.0..", "*::TRT_FP8DequantizeLinear *::TRT_FP8QuantizeLinear"},
    {"10.0..", "*::TRT_INT4DequantizeLinear *::TRT_INT4QuantizeLinear"},
    {"11.0..", "*::TRT_Attention *::TRT_KVCacheUpdate *::TRT_MoE"},
    {"", "*::DetectionLayer_TRT *::FlattenConcat_TRT *::GenerateDetection_TRT "
         "*::GridAnchorRect_TRT *::GridAnchor_TRT *::InstanceNormalization_TRT "
         "*::MultilevelCropAndResize_TRT *::MultilevelProposeROI_TRT *::PriorBox_TRT "
         "*::ProposalLayer_TRT *::PyramidROIAlign_TRT *::RPROI_TRT *::Region_TRT *::Reorg_TRT "
         "*::ResizeNearest_TRT"},
    {"..10.16", "*::BatchTilePlugin_TRT *::BatchedNMSDynamic_TRT *::BatchedNMS_TRT *::LReLU_TRT "
                "*::NMS_TRT *::Normalize_TRT *::SpecialSlice_TRT"},
    {"8.0..", "*::EfficientNMS_TRT"},
    {"8.0..10.16", "*::EfficientNMS_ONNX_TRT *::NMSDynamic_TRT"},
    {"8.4..", "*::DisentangledAttention_TRT *::MultiscaleDeformableAttnPlugin_TRT"},
    {"8.5..", "*::ROIAlign_TRT"},
    {0},
};

const Runtime tensorrt_runtime = {.name = "tensorrt",
                                  .releases = releases,
                                  .support = support,
                                  .limits = tensorrt_limits,
                                  .facts = tensorrt_facts};
