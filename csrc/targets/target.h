/* One release of a runtime, with the user's amendments, and what it makes of a node. */
#pragma once

#include "targets/description.h"

/* What the user asked for. Zero-initialised, it is no target. */
typedef struct TargetRequest {
    const char *base; /* such as "rknn:2.3.2@rk3566" */
    const char *name; /* of a target of the user's own */
    int lowest_opset, highest_opset, highest_ir;
    Names operators; /* without a base, none stands for every standard one */
    Names unsupported, plugins;
    VEC(Limit) limits;
} TargetRequest;

typedef struct Target {
    Arena *arena;
    const TargetRequest *request;
    const Runtime *runtime; /* NULL without a base, as is `known_release` */
    const Release *known_release;
    Release release; /* with the user's bounds */
    const char *name, *chip;
    const char *remark; /* on the release that was taken for an unknown version, or NULL */
    Map operators;
    bool enforces_opsets, trusts_first_import, has_mild_limits;
    struct Target *newer; /* once asked for */
} Target;

/* NULL for an empty request. Fails with ONNXFIX_BAD_OPTION. The request must outlive it. */
const Target *open_target(Arena *arena, const TargetRequest *request);
/* Whether it has the operator, "Conv" or "domain::Name", under any conditions. */
bool target_has(const Target *target, const char *name);

/* In the scratch arena. A missing operator is one obstacle. */
typedef VEC(const Limit *) Obstacles;

/* The node has been inferred. */
Obstacles find_obstacles(const Target *target, Node *node);
/* `role` is "input" or "output". */
Obstacles find_interface_obstacles(const Target *target, const Value *value, const char *role);
/* The gravest effect, counting the nodes of a function that it calls, but not its subgraphs. */
Effect effect_on(const Target *target, Node *node);
/* The same request for the runtime's next release, or NULL. */
const Target *newer_target(const Target *target);

/* Whether `a` is worse. Wrong results are no better than a refusal. */
static inline bool is_worse(Effect a, Effect b) {
    return a > b && b != WRONG;
}
