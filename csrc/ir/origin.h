#pragma once

#include "ir/graph.h"

/* Gives the message of a new node just enough of its origin's metadata for `node_module` and
 * `node_source` to answer after a save. The whole would add kilobytes to each node. */
void inherit_origin(const Node *node, Pb__Node *message);
