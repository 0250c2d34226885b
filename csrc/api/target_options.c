/* The options that describe a target. Only "target" is public: Python writes the others from a
 * target file. */
#include "api/model.h"
#include "targets/words.h"

#define REFUSE(arena, ...) trap_fail((arena)->trap, ONNXFIX_BAD_OPTION, __VA_ARGS__)

static int parse_bounded(Arena *arena, const char *text, const char *what, int lowest,
                         int highest) {
    int64_t number;
    if (!text || !parse_count(text, &number) || number < lowest || number > highest)
        REFUSE(arena, "%s must be from %d to %d, not %s", what, lowest, highest,
               text ? text : "empty");
    return (int)number;
}

static void parse_opsets(Arena *arena, TargetRequest *request, const char *text) {
    enum { FAR_FUTURE = 999 };
    request->lowest_opset =
        parse_bounded(arena, next_word(arena, &text), "the lowest opset", 1, NEWEST_OPSET);
    request->highest_opset =
        parse_bounded(arena, next_word(arena, &text), "the highest opset",
                      (int)max_int(request->lowest_opset, OLDEST_OPSET), FAR_FUTURE);
}

static const char *next_line(Arena *arena, const char **rest) {
    size_t length = strcspn(*rest, "\n");
    const char *line = arena_substring(arena, *rest, length);
    *rest += length + ((*rest)[length] != '\0');
    return line;
}

/* A line each for the effect's number, the operators, the reason and the condition. */
static void parse_limit(Arena *arena, TargetRequest *request, const char *text) {
    Limit limit = {.effect = (Effect)parse_bounded(arena, next_line(arena, &text), "an effect",
                                                   RISKY, REFUSED)};
    limit.operators = next_line(arena, &text);
    limit.why = next_line(arena, &text);
    limit.when = *text ? text : NULL;
    VEC_PUSH(arena, request->limits, limit);
}

bool parse_target_option(Arena *arena, TargetRequest *request, const char *setting) {
    enum { FAR_FUTURE = 999 };
    const char *text;
    if ((text = after_prefix(setting, "target=")))
        request->base = text;
    else if ((text = after_prefix(setting, "target.name=")))
        request->name = text;
    else if ((text = after_prefix(setting, "target.opsets=")))
        parse_opsets(arena, request, text);
    else if ((text = after_prefix(setting, "target.ir_version=")))
        request->highest_ir = parse_bounded(arena, text, "the IR version", 3, FAR_FUTURE);
    else if ((text = after_prefix(setting, "target.operators=")))
        VEC_PUSH(arena, request->operators, text);
    else if ((text = after_prefix(setting, "target.unsupported=")))
        VEC_PUSH(arena, request->unsupported, text);
    else if ((text = after_prefix(setting, "target.plugins=")))
        VEC_PUSH(arena, request->plugins, text);
    else if ((text = after_prefix(setting, "target.limit=")))
        parse_limit(arena, request, text);
    return text != NULL;
}
