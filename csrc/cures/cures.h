/* Exact rewrites for nodes that a target objects to. */
#pragma once

#include "lower/formula.h"
#include "targets/target.h"

typedef struct Attempt {
    const Target *target;
    Goal goal;
    int variant; /* from 0 up to, but without, the cure's `variants` */
} Attempt;

/* A cure offers another way to compute a node, and need not know which targets like it better.
 *
 * `apply` sees a sound, inferred node of the goal's opset. It may edit or replace that node and
 * insert nodes of any opset in front of it, but changes no other node. Any input dimension may be
 * 0. It returns false to decline, at any point: the driver takes back whatever it did.
 *
 * The driver converts the new nodes, folds those with constant inputs, and cures the rest in turn.
 * It keeps the result only if the target minds it less, and otherwise tries the next cure. So two
 * cures may well undo each other, as long as each is exact. */
typedef struct Cure {
    Op op;            /* ANY_CURED_OP for every operator */
    const char *name; /* in the report */
    bool (*apply)(Node *node, const Attempt *attempt);
    int variants; /* how many ways it has; 0 means 1 */
} Cure;

#define ANY_CURED_OP OP_COUNT

/* Each ends with an empty row. */
#define FAMILY(name) extern const Cure name##_cures[];
#include "cures/families.def"
#undef FAMILY

/* Cures that absorb the nodes before theirs. They are tried first, on every node of their operator,
 * and themselves ask `effect_on` whether those nodes are in the way. */
extern const Cure merges[];

/* The opset to convert to where the user names none. The model has been inferred. */
int choose_opset(Ir *ir);
/* Likewise for an export, given the opset that the exporter would write. */
int choose_export_opset(const Target *target, int usual);

/* Cures what it can of a model that has the goal's opset. Returns whether it changed anything.
 * A rehearsal spares itself work on weights, so its graph is only good to look at. */
bool cure_model(Ir *ir, Goal goal, bool is_rehearsal);

/* Replaces an If, Loop or Scan that the target objects to by nodes without it. No trial is open:
 * it changes nothing if it returns false. */
bool dissolve_control_flow(Node *node);
