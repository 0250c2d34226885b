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

static const Limit limits[] = {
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
