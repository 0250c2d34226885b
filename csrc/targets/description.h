/* How a runtime is described. Each has a file of these tables, and a line in runtimes.def.
 * docs/targets/custom.md explains the conditions, which users write in the same language. */
#pragma once

#include "targets/condition.h"

/* From mild to grave. What is RISKY works, but not with every setting, or not without a warning. */
typedef enum Effect { EFFECT_NONE, RISKY, ON_CPU, WRONG, REFUSED } Effect;

typedef struct Release {
    const char *version;
    int lowest_opset, highest_opset; /* 0 for no bound */
    /* Where `export` stops, and where `fix` takes a model that is too new. 0 for the highest. */
    int preferred_opset;
    int highest_ir; /* 0 for no bound */
} Release;

/* In the rows below, `releases` is "" for all, "8.2", "8.5..", "..8.4" or "8.2..10.1", with both
 * ends included, or several of these. `operators` holds names such as "Conv" and "domain::Name".
 * "*::Name" is a custom operator of any domain. Both are separated by spaces. */

typedef struct Support {
    const char *releases, *operators;
} Support;

/* Four words of `operators` name no operator:
 *   *         each node
 *   function  a call of a function in the model
 *   input, output  each one of the model, which the condition knows as `in0` */
typedef struct Limit {
    const char *operators, *releases;
    Effect effect;
    const char *when; /* NULL for always */
    const char *why;  /* follows "tensorrt:8.2 refuses it: " and the like */
} Limit;

/* Each table ends with an empty row. */
typedef struct Runtime {
    const char *name;
    const Release *releases; /* oldest first */
    const Support *support;
    const Limit *limits;
    const Fact *facts; /* that its conditions need beyond the common ones; may be NULL */
    const char *chips; /* what may follow "@" in its name, the default first; may be NULL */
    /* The releases that take the first opset import for that of ai.onnx; may be NULL. */
    const char *trusts_first_import;
    /* Whether it refuses a model outside its opsets, or merely does not promise to be right. */
    bool enforces_opsets;
    /* Whether it computes what does not depend on the inputs before it looks at the operators. */
    bool folds_constants;
    const char *never_folds; /* the operators that it looks at all the same; may be NULL */
} Runtime;

#define RUNTIME(name) extern const Runtime name##_runtime;
#include "targets/runtimes.def"
#undef RUNTIME

/* NULL past the last one. */
const Runtime *runtime_at(size_t index);
