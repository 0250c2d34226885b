/* Lists of axes or sizes that were attributes and became inputs. */
#include "lower/lower.h"

static const char *axes_down(Node *node, Goal goal) {
    (void)goal;
    return input_to_attribute(node, 1, "axes");
}

static const char *axes_up(Node *node, Goal goal) {
    (void)goal;
    return attribute_to_input(node, "axes", 1);
}

#define CONSTANT_AXES "`axes` must be constant"

const Lowering axes_lowerings[] = {
    {OP_Squeeze, 13, axes_down, axes_up, 0, CONSTANT_AXES},
    {OP_Unsqueeze, 13, axes_down, axes_up, 0, CONSTANT_AXES},
    {0},
};
