/* Failure unwinds to the public function that was called. That leaks nothing, because arenas own
 * all memory and the store owns all files; graph code therefore needs no error paths. */
#pragma once

#include <setjmp.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "onnxfix.h"

#if defined(__GNUC__)
#define PRINTF_LIKE(string, first) __attribute__((format(printf, string, first)))
#else
#define PRINTF_LIKE(string, first)
#endif

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

typedef struct Trap {
    jmp_buf jump;
    onnxfix_status status;
    const char *message;
    char buffer[2048];
    onnxfix_progress progress;
    void *progress_user;
    /* Bytes allocated and steps of arithmetic. Unlike time, it is the same on every run. */
    uint64_t work;
    uint64_t work_limit, arena_limit; /* for the current operation; 0 is none */
} Trap;

_Noreturn void trap_fail(Trap *trap, onnxfix_status status, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* For a message of any length. It must outlive the call that fails. */
_Noreturn void trap_fail_with(Trap *trap, onnxfix_status status, const char *message);

/* Past the limit on work, what is optional stops. */
static inline bool trap_is_weary(const Trap *trap) {
    return trap->work_limit && trap->work > trap->work_limit;
}

/* Past twice that limit, this unwinds. */
void trap_limit_work(Trap *trap, const char *stage);

/* Reports progress, and unwinds if the caller cancels. */
void trap_progress(Trap *trap, const char *stage, size_t done, size_t total);
