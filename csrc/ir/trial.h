/* Edits that can be taken back.
 *
 * While a trial is open, the functions of graph.h note each byte that they overwrite. Nothing is
 * freed before the operation ends, so putting those bytes back restores the graph. Trials nest.
 */
#pragma once

#include "ir/graph.h"

typedef struct Trial {
    Graph *graph;
    Node *previous, *end; /* the node, and whatever comes to replace it, lie between these */
    size_t mark;
} Trial;

/* Until the trial ends, `node` and its outputs may also be written to directly. */
Trial trial_open(Node *node);
void trial_keep(const Trial *trial);
void trial_undo(const Trial *trial);

/* Call before overwriting memory that an open trial would have to restore. */
void ir_remember(Ir *ir, void *address, size_t size);
#define REMEMBER(ir, place) ir_remember(ir, (void *)&(place), sizeof(place))
/* Puts back what was overwritten since the journal had `mark` entries. */
void ir_undo_to(Ir *ir, size_t mark);

static inline Node *trial_first(const Trial *trial) {
    return trial->previous ? trial->previous->next : trial->graph->first;
}

/* Safe against removal of the current node. */
#define FOR_TRIAL_NODES(node, trial)                                                               \
    for (Node *node = trial_first(trial); node != (trial)->end; node = node_after(node))
