/* From the IR back to a message, which shares all that is unchanged with the original. */
#pragma once

#include "ir/graph.h"

/* Inferred types become value_info. */
Pb__Model *ir_export(Ir *ir);

/* What to declare for a value, or NULL for nothing. `old` is its declaration as an output. */
Pb__ValueInfo *declare_value(Ir *ir, const Value *value);
Pb__ValueInfo *declare_output(Ir *ir, const Value *value, const Pb__ValueInfo *old, bool is_main);
/* As `type_text`, with the names that the file gives to dimensions. */
const char *declared_type_text(Arena *arena, const Pb__Type *type);
/* Whether an exporter, or we, made up this name of a dimension. */
bool is_generated_dim_name(const char *name);
