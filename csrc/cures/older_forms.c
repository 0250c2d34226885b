/* What opset conversion does for an opset that lacks an operator, or one of its options, also
 * serves a target that lacks it. */
#include "cures/cures.h"

/* Goes down past one more adapter for each variant. The driver brings the result back up. */
static bool use_older_form(Node *node, const Attempt *attempt) {
    Op op = node->op;
    if (!node->schema || is_grid_sample(node))
        return false;
    for (int adapters = 0; adapters <= attempt->variant;) {
        if (!node->graph || node->op != op || !node->schema || node->schema->since <= OLDEST_OPSET)
            return false;
        const Lowering *row = find_lowering(op, node->schema->since);
        Goal goal = attempt->goal;
        goal.opset = node->schema->since - 1;
        adapters += row && row->down;
        if (settle_windows(node, goal))
            return false;
        if (!node->graph)
            return true;
        if (step_down(node, goal))
            return false;
        if (node->graph)
            infer_node(node);
    }
    return true;
}

enum { MOST_ADAPTERS = 5 };

const Cure older_forms_cures[] = {
    {ANY_CURED_OP, "decompose", use_older_form, MOST_ADAPTERS},
    {0},
};
