/* onnxruntime's CPU provider. The included tables come from loading models in each release. */
#include "targets/description.h"

static const Release releases[] = {
#define RELEASE(version, opset, preferred_opset, ir) {version, 1, opset, preferred_opset, ir},
#include "targets/onnxruntime_releases.def"
    {0},
};

static const Support support[] = {
#define HAS(releases, operators) {releases, operators},
#include "targets/onnxruntime_operators.def"
    {0},
};

/* Which axes a Resize changes. */
#define SECOND_OF_FOUR "rank(in0) == 4 and factors()[1] != 1"
#define NOT_AN_IMAGE                                                                               \
    "rank(in0) == 4 and (factors()[0] != 1 or all([factors()[1], factors()[3]] != 1))"

static const Limit limits[] = {
    {"* input output", "", REFUSED,
     "type(ins) in [complex64, complex128] or type(outs) in [complex64, complex128]",
     "it has no complex numbers"},
    {"OneHot", "", REFUSED,
     "not (type(in0) == int64 and type(in1) == int64 and type(in2) in [int64, float32, string] or "
     "type(in0) == int64 and type(in1) == float32 and type(in2) in [int32, float32] or "
     "type(in0) in [int32, int64] and type(in1) in [int32, float32] and type(in2) == float32 or "
     "type(in0) == float32 and type(in1) == int64 and type(in2) in [int64, string] or "
     "type(in0) == float32 and type(in1) == float32 and type(in2) == float32 or "
     "type(ins) in [float16, bfloat16])",
     "it has no kernel for this combination of types"},
    {"MatMulInteger", "1.11..1.23", REFUSED, "type(in0) == int8 and type(in1) == uint8",
     "it has no kernel for this combination of types"},

    /* What a kernel refuses once it is made or run */
    {"GRU LSTM", "", REFUSED, "type(in0) == float64", "its kernel does not compute in float64"},
    {"GRU LSTM RNN", "", REFUSED, "layout == 1", "it does not have layout=1"},
    {"Unique", "..1.7", REFUSED, "type(in0) in [int32, float64]",
     "its kernel does not take this element type"},
    {"ScatterElements ScatterND", "", REFUSED,
     "type(in0) == float16 and reduction in ['add', 'mul']",
     "it does not have this reduction for float16"},
    {"ScatterElements", "..1.17", REFUSED, "type(in0) == float16 and reduction in ['max', 'min']",
     "it does not have this reduction for float16"},
    {"ScatterND", "", REFUSED, "type(in0) == float16 and reduction in ['max', 'min']",
     "it does not have this reduction for float16"},
    {"BitCast", "", REFUSED, "type(in0) == bool", "it does not reinterpret booleans"},
    {"Resize Upsample", "", REFUSED,
     "mode == 'linear' and (rank(in0) not in [2, 3, 4, 5] and factors() != 1 or "
     "rank(in0) == 5 and factors()[:2] != 1 or " NOT_AN_IMAGE ")",
     "it interpolates linearly only in 2-D and 3-D, or along the spatial axes in 4-D and 5-D"},
    {"Resize Upsample", "..1.9", REFUSED, "mode == 'linear' and " SECOND_OF_FOUR,
     "it does not interpolate with the channels last"},
    {"Resize", "1.10..1.11", WRONG, "mode == 'linear' and " SECOND_OF_FOUR,
     "it interpolates wrongly with the channels last"},
    {"Resize", "", REFUSED,
     "mode == 'cubic' and (rank(in0) not in [2, 4] and factors() != 1 or " NOT_AN_IMAGE ")",
     "it interpolates cubically only in 2-D, or along the spatial axes in 4-D"},
    {"Resize", "..1.21", REFUSED, "mode == 'cubic' and not has(antialias) and " SECOND_OF_FOUR,
     "it does not interpolate cubically with the channels last"},
    {"Resize", "1.22..", REFUSED,
     "mode == 'cubic' and not has(antialias) and factors() < 1 and " SECOND_OF_FOUR,
     "with the channels last, it interpolates cubically only to enlarge"},
    {"GridSample", "", REFUSED, "rank(in0) not in [4, 5] or rank(in0) == 5 and mode == 'cubic'",
     "it samples only 4-D and 5-D inputs, and cubically only 4-D ones"},
    {"AveragePool MaxPool MaxUnpool", "", REFUSED, "rank(in0) > 5",
     "its pools have at most 3 spatial axes"},
    {"AveragePool MaxPool", "", REFUSED,
     "pads[:len(kernel_shape)] >= kernel_shape or pads[len(kernel_shape):] >= kernel_shape",
     "a pool's pads must be smaller than its kernel"},
    {"AveragePool MaxPool", "", WRONG,
     "auto_pad in ['SAME_UPPER', 'SAME_LOWER'] and dilations != 1",
     "it leaves the dilations out when it works out auto_pad"},
    {"Conv", "", REFUSED, "auto_pad in ['SAME_UPPER', 'SAME_LOWER'] and dilations != 1",
     "it has no auto_pad with dilations"},
    {"ConvInteger", "", REFUSED, "count(in3) > 1", "its weights must have a single zero point"},
    {"Attention", "1.24..", REFUSED,
     "rank(in1) == 4 and not present(in4) and shape(in3)[-1] != 1 and "
     "shape(in3)[-1] < shape(in1)[2]",
     "its mask must cover every key"},
    {"Pad", "", REFUSED, "constant(in3) and type(in3) == int32", "constant axes must be int64"},
    {"DFT", "..1.24", REFUSED, "inverse == 1 and onesided == 1", "it has no one-sided inverse"},
    {"DFT", "1.25..1.26", WRONG, "inverse == 1 and onesided == 1",
     "it computes the one-sided inverse wrongly"},
    {"ReverseSequence", "..1.27", WRONG, "values(in1) == 0",
     "it does not copy a sequence of length 0"},
    {"LRN", "", REFUSED, "rank(in0) != 4 or size % 2 == 0", "it needs a 4-D input and an odd size"},
    {"LayerNormalization", "..1.23", REFUSED,
     "count(in1) != 1 and rank(in1) < rank(in0) - front_axis() and shape(in0)[front_axis()] != 1",
     "its scale must have the whole normalized shape"},
    {"Pad", "1.25..", REFUSED,
     "mode == 'reflect' and (not static(in0) or count(in0) > 0) and "
     "[padding()[:rank(in0)] >= shape(in0), "
     "padding()[rank(in0):] >= shape(in0)]",
     "it reflects only by less than the size of the axis"},
    {"Pad", "1.16..1.30", WRONG, "mode == 'wrap' and padding()[:rank(in0)] > shape(in0)",
     "it wraps around only once"},

#define NO_VERSION(operators, releases, when)                                                      \
    {operators, releases, REFUSED, when, "it has no kernel for the operator in this opset"},
#define NO_TYPE(operators, releases, when)                                                         \
    {operators, releases, REFUSED, when, "it has no kernel for this element type"},
#include "targets/onnxruntime_kernels.def"
    {0},
};

const Runtime onnxruntime_runtime = {.name = "onnxruntime",
                                     .releases = releases,
                                     .support = support,
                                     .limits = limits,
                                     .enforces_opsets = true};
