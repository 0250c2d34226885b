/* A preloaded library that asks a test what each file system call of a thread should do.
 * tests/io/interception.py is the other half. */
#define _GNU_SOURCE /* NOLINT: the C library's own switch */

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/syscall.h>

/* A positive answer is the errno to fail with. */
enum { PROCEED = 0, HALVE = -1, PRETEND = -2, SEND_SIGINT = -3, SEND_SIGTERM = -4 };
typedef int (*Hook)(const char *call, int file);

static _Thread_local __attribute__((tls_model("initial-exec"))) Hook hook;

void intercept(Hook new_hook) {
    hook = new_hook;
}

static int ask(const char *call, int file) {
    Hook asked = hook;
    if (!asked)
        return PROCEED;
    hook = NULL;
    int answer = asked(call, file);
    /* The hook stays off, or Python would handle the signal inside it. */
    if (answer == SEND_SIGINT || answer == SEND_SIGTERM)
        return raise(answer == SEND_SIGINT ? SIGINT : SIGTERM);
    hook = asked;
    if (answer > 0)
        errno = answer;
    return answer;
}

/* Named in assembly only, so that the headers' own declarations do not matter. */
#define DEFINE(type, name, parameters)                                                             \
    type our_##name parameters __asm__(#name);                                                     \
    type our_##name parameters
#define REAL(name) ((__typeof__(&our_##name))dlsym(RTLD_NEXT, #name))

/* NOLINTBEGIN: the parameter lists cannot be put in parentheses, and are the C library's. */
#define WRAP(type, name, file, parameters, arguments)                                              \
    DEFINE(type, name, parameters) {                                                               \
        int answer = ask(#name, file);                                                             \
        return answer > 0 ? -1 : answer == PRETEND ? 0 : REAL(name) arguments;                     \
    }
#define SHARE(size) (answer == HALVE ? (size + 1) / 2 : size)
typedef const char *Path;

WRAP(int, stat64, -1, (Path a, void *b), (a, b))
WRAP(int, lstat64, -1, (Path a, void *b), (a, b))
WRAP(int, fstat64, a, (int a, void *b), (a, b))
WRAP(int, access, -1, (Path a, int b), (a, b))
WRAP(long, pread64, a, (int a, void *b, size_t c, long long d), (a, b, SHARE(c), d))
WRAP(long, write, a, (int a, const void *b, size_t c), (a, b, SHARE(c)))
WRAP(int, fsync, a, (int a), (a))
WRAP(int, fchmod, a, (int a, unsigned b), (a, b))
WRAP(int, fchown, a, (int a, unsigned b, unsigned c), (a, b, c))
WRAP(long, listxattr, -1, (Path a, char *b, size_t c), (a, b, c))
WRAP(int, fremovexattr, a, (int a, Path b), (a, b))
WRAP(int, flock, a, (int a, int b), (a, b))
WRAP(int, nanosleep, -1, (const void *a, void *b), (a, b))
WRAP(int, rename, -1, (Path a, Path b), (a, b))
WRAP(int, link, -1, (Path a, Path b), (a, b))
WRAP(int, linkat, -1, (int a, Path b, int c, Path d, int e), (a, b, c, d, e))
WRAP(int, unlink, -1, (Path a), (a))

DEFINE(int, open64, (Path path, int flags, ...)) {
    bool is_unnamed = (flags & O_TMPFILE) == O_TMPFILE, creates = is_unnamed || flags & O_CREAT;
    va_list rest;
    va_start(rest, flags);
    unsigned mode = creates ? va_arg(rest, unsigned) : 0;
    va_end(rest);
    if (ask(is_unnamed ? "create unnamed" : creates ? "create" : "open", -1) > 0)
        return -1;
    return REAL(open64)(path, flags, mode);
}

/* Linux closes the file even when it reports an error. */
DEFINE(int, close, (int file)) {
    int answer = ask("close", file), result = REAL(close)(file);
    if (answer > 0)
        errno = answer;
    return answer > 0 ? -1 : result;
}

DEFINE(long, syscall, (long number, long a, long b, long c, long d, long e, long f)) {
    int answer = number == SYS_copy_file_range ? ask("copy", (int)c) : PROCEED;
    return answer > 0 ? -1 : REAL(syscall)(number, a, b, c, d, SHARE(e), f);
}
/* NOLINTEND */
