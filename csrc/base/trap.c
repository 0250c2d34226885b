#include "base/trap.h"

#include <stdarg.h>
#include <stdio.h>

void trap_fail(Trap *trap, onnxfix_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(trap->buffer, sizeof trap->buffer, format, arguments);
    va_end(arguments);
    trap_fail_with(trap, status, trap->buffer);
}

void trap_fail_with(Trap *trap, onnxfix_status status, const char *message) {
    trap->status = status;
    trap->message = message;
    longjmp(trap->jump, 1);
}

void trap_limit_work(Trap *trap, const char *stage) {
    if (trap->work_limit && trap->work / 2 > trap->work_limit)
        trap_fail(trap, ONNXFIX_PAST_LIMIT,
                  "gave up %s: the model demands far more work than its size explains", stage);
}

void trap_progress(Trap *trap, const char *stage, size_t done, size_t total) {
    if (trap->progress && trap->progress(trap->progress_user, stage, done, total))
        trap_fail_with(trap, ONNXFIX_CANCELLED, "cancelled");
}
