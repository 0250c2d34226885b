#include "api/model.h"

#define REFUSE(arena, ...) trap_fail((arena)->trap, ONNXFIX_BAD_OPTION, __VA_ARGS__)

static void parse_opset(Arena *arena, Options *options, const char *text) {
    int64_t opset;
    if (!parse_count(text, &opset) || opset < OLDEST_OPSET || opset > NEWEST_OPSET)
        REFUSE(arena, "the opset must be from %d to %d, not %s", OLDEST_OPSET, NEWEST_OPSET, text);
    options->goal.opset = (int)opset;
    options->goal.is_asked = true;
}

static void parse_simplify(Arena *arena, Options *options, const char *text) {
    if (!same_string(text, "0") && !same_string(text, "1"))
        REFUSE(arena, "simplify must be 0 or 1, not '%s'", text);
    options->simplify = *text == '1';
}

static void parse_grid_sample(Arena *arena, Options *options, const char *text) {
    static const char *const names[] = {[SPELLING_MICROSOFT] = MICROSOFT_DOMAIN,
                                        [SPELLING_MMDEPLOY] = "mmdeploy",
                                        [SPELLING_MMCV] = "mmcv",
                                        [SPELLING_DECOMPOSE] = "decompose"};
    Text known = {.arena = arena};
    for (size_t i = SPELLING_ANY + 1; i < COUNT_OF(names); i++) {
        if (same_string(text, names[i])) {
            options->goal.grid_sample = (Spelling)i;
            return;
        }
        TEXT_FORMAT(&known, "%s%s", known.length ? ", " : "", names[i]);
    }
    REFUSE(arena, "unknown GridSample spelling '%s'; choose from %s", text, known.data);
}

static void parse_input_shape(Arena *arena, Options *options, const char *text) {
    VEC_PUSH(arena, options->input_shapes, text);
}

static uint64_t parse_code(Arena *arena, const char *text) {
    uint64_t bit = rule_bit(text);
    if (!bit)
        REFUSE(arena, "no finding has the code '%s'", text);
    return bit;
}

static void parse_extra(Arena *arena, Options *options, const char *text) {
    options->rules.extra |= parse_code(arena, text);
}

static void parse_ignore(Arena *arena, Options *options, const char *text) {
    options->rules.ignored |= parse_code(arena, text);
}

/* Whoever asks for a plugin's spelling has the plugin. */
static void declare_spelling(Arena *arena, TargetRequest *request, Spelling spelling) {
    if (spelling == SPELLING_MMDEPLOY)
        VEC_PUSH(arena, request->plugins, "mmdeploy::grid_sampler");
    if (spelling == SPELLING_MMCV)
        VEC_PUSH(arena, request->plugins, "mmcv::grid_sampler");
}

Options parse_options(Arena *arena, const char *const *settings) {
    static const struct {
        const char *prefix;
        void (*parse)(Arena *arena, Options *options, const char *text);
    } keys[] = {{"opset=", parse_opset},
                {"simplify=", parse_simplify},
                {"grid_sample=", parse_grid_sample},
                {"input_shape=", parse_input_shape},
                {"extra=", parse_extra},
                {"ignore=", parse_ignore}};
    Options options = {.simplify = true};
    TargetRequest *request = NEW(arena, TargetRequest);
    for (; settings && *settings; settings++) {
        if (parse_target_option(arena, request, *settings))
            continue;
        size_t i = 0;
        while (i < COUNT_OF(keys) && !after_prefix(*settings, keys[i].prefix))
            i++;
        if (i == COUNT_OF(keys))
            REFUSE(arena, "unknown option '%s'", *settings);
        keys[i].parse(arena, &options, after_prefix(*settings, keys[i].prefix));
    }
    declare_spelling(arena, request, options.goal.grid_sample);
    options.target = open_target(arena, request);
    return options;
}
