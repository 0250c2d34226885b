/* How TVM's Relax frontend holds a value as it imports a model.
 *
 * It follows shape arithmetic only through certain operators. Past any other, the sizes are an
 * ordinary tensor, which Reshape and others do not take. */
#pragma once

#include "targets/condition.h"

typedef enum RelaxForm {
    RELAX_UNKNOWN, /* the search gave up */
    RELAX_CONSTANT,
    RELAX_SIZE,  /* one symbolic integer */
    RELAX_SHAPE, /* a list of them */
    RELAX_TENSOR
} RelaxForm;

RelaxForm relax_form(const Value *value);

extern const Fact tvm_facts[];
