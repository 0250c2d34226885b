/* Ways to do without a subgraph. Each replaces its node, or changes nothing and returns false. */
#pragma once

#include "cures/cures.h"

bool drop_needless_branch(Node *node);
bool drop_failing_branch(Node *node);
bool select_between_branches(Node *node);
bool unroll_loop(Node *node);
bool unroll_scan(Node *node);

/* Whether `copy_graph` can copy it this many times. */
bool can_copy_graph(const Graph *graph, int64_t times);
/* Builds the graph's nodes anew, with `inputs` for its own. Returns its results. */
Value **copy_graph(Builder *b, const Graph *graph, Value *const *inputs);
