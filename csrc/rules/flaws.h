/* For the rules whose test is the audit of the message, in whole or in part. */
#pragma once

#include "audit/audit.h"
#include "rules/rules.h"

/* A `check_graph` that lists the audit's flaws with the rule's code. */
void report_flaws(Checker *checker, Graph *graph);
/* Whether the graph is a function's body, or lies within one. `fix` leaves those as they are. */
bool is_in_function(const Graph *graph);
