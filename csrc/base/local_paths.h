/* Finding the paths of someone's files in free text, whatever system wrote it. */
#pragma once

#include "base/text.h"

enum { MAX_PATH_PARTS = 64 };

typedef struct Span {
    const char *start, *end;
} Span;

typedef struct LocalPath {
    Span whole;                 /* with "file://", the drive and so on */
    Span parts[MAX_PATH_PARTS]; /* the folders and the name, as they are spelled */
    int count;
    bool is_frame;   /* of a stack trace */
    bool is_windows; /* it starts with a drive or a server */
    bool is_share;   /* the latter */
} LocalPath;

typedef struct PathSearch {
    Span text;
    const char *key;                    /* under which the text is kept, or NULL */
    bool (*is_operator)(Span name);     /* so that the names of nodes can be told */
    const char *at, *slash, *backslash; /* how far it has got; NULL at first */
} PathSearch;

/* Moves on to the next absolute path that is evidently one of a file or folder. */
bool next_local_path(PathSearch *search, LocalPath *path);
/* How many parts lead up to the user's name, with that name; 0 if the path shows none. */
int home_depth(const LocalPath *path);

static inline size_t span_length(Span span) {
    return (size_t)(span.end - span.start);
}

/* Whether it is one of the words, which spaces separate. Case does not matter. */
bool span_is_among(Span span, const char *words);
