/* Which calls of local functions are followed. A few lines of them can stand for endless work. */
#pragma once

#include "ir/graph.h"

/* The call's body, which is instantiated once. NULL if it is recursive or past a limit. */
Graph *call_body(Node *call);
