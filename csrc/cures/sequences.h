#pragma once

#include "cures/cures.h"

/* Computes what a node reads from a sequence without it, if the target objects to a node that
 * makes the sequence. */
bool unpack_objected_sequence(Node *node, const Attempt *attempt);
