#pragma once

#include "cures/pieces.h"

enum { WAYS_WITHOUT_STEPS = 4 };

/* Replaces a Slice by nodes that have no steps and no Gather, as a cure would. */
bool remove_steps(Node *slice, int way);
