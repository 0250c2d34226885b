/* Einsum's equation. Each axis gets a label: a letter's code, or a place in the ellipsis. */
#pragma once

#include "ops/ops.h"

enum { ELLIPSIS = 128, LABEL_COUNT = ELLIPSIS + MAX_RANK };

/* With room for every label, since a partial product may have more axes than any term. */
typedef struct Labels {
    int count;
    unsigned char items[LABEL_COUNT];
} Labels;

typedef struct Equation {
    Labels *inputs, output;
    Dim sizes[LABEL_COUNT];
    int uses[LABEL_COUNT];
    int ellipsis_rank;
} Equation;

/* In the scratch arena. NULL after a fault, or where an ellipsis stands for an unknown number of
 * axes. */
Equation *parse_equation(Node *node);
