/* What a target holds for each operator. */
#pragma once

#include "targets/target.h"

typedef struct Test {
    const Limit *limit;
    const Condition *condition; /* once it was needed */
    bool binds_plugins;         /* the user's own do, and the runtime's do not */
} Test;

typedef struct Entry {
    bool is_supported, is_plugin, is_never_folded;
    VEC(Test *) tests;
} Entry;

/* NULL if the limit always applies. */
const Condition *condition_of(const Target *target, Test *test);
