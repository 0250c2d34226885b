#include "analysis/lookup.h"

const char *suggest_names(Arena *arena, const char *typed, Names candidates) {
    (void)arena, (void)typed, (void)candidates;
    return "";
}

Value *find_value(Ir *ir, const char *name) {
    void *found = map_get(&ir->definitions, name);
    return found == ir ? NULL : found;
}

Value *require_value(Ir *ir, const char *name) {
    Value *value = find_value(ir, name);
    if (!value)
        trap_fail(ir->arena->trap, ONNXFIX_BAD_OPTION, "no value is named '%s'", name);
    return value;
}
