/* Control flow whose course is known before the model runs. */
#include "cures/cures.h"
#include "passes/passes.h"

bool dissolve_control_flow(Node *node) {
    const char *name = rewrite_node(node);
    if (name)
        ir_note_change(node_ir(node), name);
    return name != NULL;
}
