/* Finding the paths of someone's files in free text, whatever system wrote it. */
#pragma once

#include "base/path_syntax.h"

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
