#include "base/text.h"

#include "base/checked.h"

char *text_extend(Text *text, size_t size) {
    if (size > SIZE_MAX / 8 - text->length)
        trap_fail_with(text->arena->trap, ONNXFIX_NO_MEMORY, "out of memory");
    if (text->length + size >= text->capacity) {
        size_t capacity = (text->length + size) * 2 + 32;
        char *data = arena_alloc(text->arena, capacity, 1);
        if (text->length)
            memcpy(data, text->data, text->length);
        text->data = data;
        text->capacity = capacity;
    }
    char *start = text->data + text->length;
    text->length += size;
    text->data[text->length] = '\0';
    return start;
}

void text_append(Text *text, const void *bytes, size_t size) {
    if (size)
        memcpy(text_extend(text, size), bytes, size);
}

void text_add(Text *text, const char *string) {
    text_append(text, string, strlen(string));
}

void text_add_int(Text *text, int64_t number) {
    char digits[24];
    size_t start = sizeof digits;
    uint64_t rest = number < 0 ? 0 - (uint64_t)number : (uint64_t)number;
    do {
        digits[--start] = (char)('0' + rest % 10);
        rest /= 10;
    } while (rest);
    if (number < 0)
        digits[--start] = '-';
    text_append(text, digits + start, sizeof digits - start);
}

const char *text_string(const Text *text) {
    return text->data ? text->data : "";
}

bool parse_count(const char *string, int64_t *number) {
    int64_t value = 0;
    if (is_blank(string))
        return false;
    for (; *string; string++)
        if (*string < '0' || *string > '9' || !checked_mul(value, 10, &value) ||
            !checked_add(value, *string - '0', &value))
            return false;
    *number = value;
    return true;
}

const char *quote_names(Arena *arena, Names names, const char *conjunction) {
    enum { SHOWN = 8 };
    Text text = {.arena = arena};
    for (size_t i = 0; i < names.count && i < SHOWN; i++) {
        if (i)
            text_add(&text, i + 1 < names.count ? ", " : arena_format(arena, " %s ", conjunction));
        TEXT_FORMAT(&text, "'%s'", names.items[i]);
    }
    if (names.count > SHOWN)
        TEXT_FORMAT(&text, " %s %zu more", conjunction, names.count - SHOWN);
    return text_string(&text);
}
