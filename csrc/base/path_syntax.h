/* How absolute paths are spelled in free text: for POSIX or Windows, as URLs, with escapes. */
#pragma once

#include "base/span.h"

enum { MAX_PATH_PARTS = 64, MAX_SCHEME_BYTES = 16 };

typedef struct LocalPath {
    Span whole;                 /* with "file://", the drive and so on */
    Span parts[MAX_PATH_PARTS]; /* the folders and the name, as they are spelled */
    int count;
    bool is_frame;   /* of a stack trace */
    bool is_windows; /* it starts with a drive or a server */
    bool is_share;   /* the latter */
} LocalPath;

typedef struct Parser {
    Span text; /* cut off where a path would be too long */
    const char *at;
    int backslashes; /* that make a separator: 2 in JSON, 4 in JSON within JSON, 0 for POSIX */
    char quote;      /* that opened the path, or NUL */
    bool has_scheme;
} Parser;

/* The length of "/", or of "\/" as JSON may write it; else 0. */
int slash_at(Span text, const char *at);
/* Reads what comes before the first folder. */
bool parse_root(Parser *parser, Span whole_text, LocalPath *path);
/* Names may hold these, but in running text they end one. */
bool is_punctuation(char c);
bool has_extension(Span name);
/* Reads folders and a name. With `is_lenient`, they may hold punctuation. */
void parse_parts(Parser parser, LocalPath *path, bool is_lenient);
/* `File "path", line 12` from Python, or `path(12): function` from TorchScript. Returns where the
 * path ends, or NULL. */
const char *frame_end(const Parser *parser, const char *start);
void parse_frame(Parser parser, const char *end, LocalPath *path);
