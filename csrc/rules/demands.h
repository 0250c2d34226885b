/* What operators demand beyond their signatures, and inference can do without. A node that breaks
 * a demand keeps its inferred shapes, and `fix` treats it like any other. */
#pragma once

#include "rules/rules.h"

typedef enum Breach {
    BAD_ATTRIBUTE, /* runtimes refuse it */
    ODD_ATTRIBUTE, /* some take it, each in its own way */
    BAD_OPERAND    /* a rank or size, which some overlook */
} Breach;

/* Reports the nodes of the whole model that commit the breach. It acts on the main graph only. */
void report_breaches(Checker *checker, Graph *graph, Breach breach, onnxfix_severity severity);
