/* GridSample in whichever spelling the target has, or else in standard operators. */
#include "cures/cures.h"

static bool respell(Node *node, const Attempt *attempt) {
    static const Spelling spellings[] = {SPELLING_MMDEPLOY, SPELLING_MMCV, SPELLING_MICROSOFT,
                                         SPELLING_DECOMPOSE};
    Spelling spelling = spellings[attempt->variant], asked = attempt->goal.grid_sample;
    /* The user's spelling stands, unless it cannot express the node. */
    if (asked != SPELLING_ANY && (node->op != OP_GridSample || spelling != asked))
        return node->op == OP_GridSample && spelling == SPELLING_DECOMPOSE &&
               respell_grid_sample(node, spelling);
    return respell_grid_sample(node, spelling);
}

static bool make_standard(Node *node, const Attempt *attempt) {
    Goal goal = attempt->goal;
    goal.is_asked = true;
    return goal.grid_sample == SPELLING_ANY && schema_at(OP_GridSample, goal.opset) &&
           !lower_grid_sample(node, goal);
}

const Cure grid_sample_cures[] = {
    {OP_MsGridSample, NULL, make_standard, 0},
    {OP_MmcvGridSampler, NULL, make_standard, 0},
    {OP_MmdeployGridSampler, NULL, make_standard, 0},
    {OP_GridSample, NULL, respell, 4},
    {OP_MsGridSample, NULL, respell, 4},
    {OP_MmcvGridSampler, NULL, respell, 4},
    {OP_MmdeployGridSampler, NULL, respell, 4},
    {0},
};
