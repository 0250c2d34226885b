/* Pieces of text that need not end with a NUL, and may hold one. No test depends on the locale. */
#pragma once

#include "base/text.h"

typedef struct Span {
    const char *start, *end;
} Span;

static inline size_t span_length(Span span) {
    return (size_t)(span.end - span.start);
}

static inline bool is_letter(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

static inline bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static inline bool is_alphanumeric(char c) {
    return is_letter(c) || is_digit(c);
}

static inline bool is_one_of(char c, const char *set) {
    return c && strchr(set, c);
}

static inline int lower(char c) {
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

static inline bool same_letters(const char *text, const char *word, size_t length) {
    for (size_t i = 0; i < length; i++)
        if (lower(text[i]) != word[i])
            return false;
    return true;
}

/* Whether it is one of the words, which are in lower case and separated by spaces. */
static inline bool span_is_among(Span span, const char *words) {
    for (size_t length; *words; words += length + (words[length] == ' ')) {
        length = strcspn(words, " ");
        if (length == span_length(span) && same_letters(span.start, words, length))
            return true;
    }
    return false;
}

/* NUL outside the text. */
static inline char peek(Span text, const char *at, ptrdiff_t offset) {
    if (offset < text.start - at || offset >= text.end - at)
        return '\0';
    return at[offset];
}

static inline bool goes_on_with(Span text, const char *at, const char *word) {
    return (size_t)(text.end - at) >= strlen(word) && same_letters(at, word, strlen(word));
}

static inline bool comes_after(Span text, const char *at, const char *word) {
    size_t length = strlen(word);
    return (size_t)(at - text.start) >= length && same_letters(at - length, word, length);
}

/* `end` if it is not there. */
static inline const char *find(const char *at, const char *end, char c) {
    const char *found = memchr(at, c, (size_t)(end - at));
    return found ? found : end;
}
