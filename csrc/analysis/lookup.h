/* Names that a user typed. */
#pragma once

#include "targets/target.h"

/* "; did you mean 'a' or 'b'?", or "" if no candidate is close. */
const char *suggest_names(Arena *arena, const char *typed, Names candidates);

/* NULL if there is none. The main graph's values come before those of subgraphs. */
Value *find_value(Ir *ir, const char *name);
/* Fails with ONNXFIX_BAD_OPTION and suggestions if there is none. */
Value *require_value(Ir *ir, const char *name);
