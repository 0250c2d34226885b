/* Finding the release that a name means, and sorting its tables by operator. */
#include "targets/entry.h"
#include "targets/words.h"

#define REFUSE(arena, ...) trap_fail((arena)->trap, ONNXFIX_BAD_OPTION, __VA_ARGS__)

const Runtime *runtime_at(size_t index) {
    static const Runtime *const runtimes[] = {
#define RUNTIME(name) &name##_runtime,
#include "targets/runtimes.def"
    };
    return index < COUNT_OF(runtimes) ? runtimes[index] : NULL;
}

static const Runtime *find_runtime(Arena *arena, const char *name) {
    Text known = {.arena = arena};
    for (size_t i = 0; runtime_at(i); i++) {
        if (same_string(runtime_at(i)->name, name))
            return runtime_at(i);
        TEXT_FORMAT(&known, "%s, ", runtime_at(i)->name);
    }
    REFUSE(arena, "unknown target '%s'; choose from %sor name a .toml file", name, known.data);
}

static Version version_of(const Release *release) {
    Version version;
    parse_version(release->version, &version);
    return version;
}

/* `text` is NULL for the newest. */
static void choose_release(Target *target, const char *text) {
    const Runtime *runtime = target->runtime;
    Version wanted = {{INT32_MAX}, 1};
    const char *rest = text ? parse_version(text, &wanted) : "";
    /* Packages add ".post1", "rc0" and "+cpu". */
    if (!rest || (*rest && !after_prefix(rest, ".post") && !after_prefix(rest, ".dev") &&
                  !after_prefix(rest, "rc") && *rest != '+'))
        REFUSE(target->arena, "'%s' is no version; write a target as %s:%s", text, runtime->name,
               runtime->releases->version);
    for (const Release *release = runtime->releases; release->version; release++)
        if (compare_versions(version_of(release), wanted, VERSION_PARTS) <= 0)
            target->known_release = release;
    /* "opencv:4" is the oldest known release of that series, if 4.0 is not known. */
    if (!target->known_release &&
        !compare_versions(version_of(runtime->releases), wanted, wanted.count))
        target->known_release = runtime->releases;
    if (!target->known_release)
        REFUSE(target->arena, "%s %s is older than the oldest release that onnxfix knows, %s",
               runtime->name, text, runtime->releases->version);
    Version found = version_of(target->known_release);
    if (text && compare_versions(found, wanted, found.count))
        target->remark = arena_format(
            target->arena, "onnxfix does not know %s %s, and goes by the %s release, %s",
            runtime->name, text,
            compare_versions(found, wanted, VERSION_PARTS) > 0 ? "oldest known" : "nearest older",
            target->known_release->version);
}

/* `name` is NULL for the default. */
static void choose_chip(Target *target, const char *name) {
    const Runtime *runtime = target->runtime;
    FOR_WORDS (chip, target->arena, runtime->chips)
        if (!target->chip && (!name || same_string(chip, name)))
            target->chip = chip;
    if (name && !runtime->chips)
        REFUSE(target->arena, "the target %s takes no chip after '@'", runtime->name);
    if (name && !target->chip)
        REFUSE(target->arena, "unknown chip '%s'; %s has %s", name, runtime->name, runtime->chips);
}

/* Ends the text at the separator, and returns what followed it, or NULL. */
static const char *split_at(char *text, char separator) {
    char *place = strchr(text, separator);
    if (place)
        *place++ = '\0';
    return place;
}

static void choose_base(Target *target) {
    char *name = arena_string(target->arena, target->request->base);
    for (char *letter = name; *letter; letter++)
        if (*letter >= 'A' && *letter <= 'Z')
            *letter += 'a' - 'A';
    const char *chip = split_at(name, '@'), *version = split_at(name, ':');
    target->runtime = find_runtime(target->arena, name);
    choose_release(target, version);
    choose_chip(target, chip);
}

static Entry *entry_for(Target *target, const char *name) {
    static const char standard[] = "ai.onnx::";
    name = after_prefix(name, standard) ? name + strlen(standard) : name;
    void **slot = map_slot(target->arena, &target->operators, name);
    return *slot ? *slot : (*slot = NEW(target->arena, Entry));
}

static Test *add_limit(Target *target, const Limit *limit) {
    Test *test = NEW(target->arena, Test);
    test->limit = limit;
    target->has_mild_limits |= limit->effect <= ON_CPU;
    FOR_WORDS (name, target->arena, limit->operators) {
        Entry *entry = entry_for(target, name);
        VEC_PUSH(target->arena, entry->tests, test);
    }
    return test;
}

static void add_base(Target *target) {
    const Runtime *runtime = target->runtime;
    Version version = version_of(target->known_release);
    target->release = *target->known_release;
    target->enforces_opsets = runtime->enforces_opsets;
    target->trusts_first_import =
        runtime->trusts_first_import && releases_include(runtime->trusts_first_import, version);
    target->name = arena_format(target->arena, "%s:%s", runtime->name, target->release.version);
    if (strchr(target->request->base, '@'))
        target->name = arena_format(target->arena, "%s@%s", target->name, target->chip);
    for (const Support *row = runtime->support; row->operators; row++)
        if (releases_include(row->releases, version))
            FOR_WORDS (name, target->arena, row->operators)
                entry_for(target, name)->is_supported = true;
    FOR_WORDS (name, target->arena, runtime->never_folds)
        entry_for(target, name)->is_never_folded = true;
    for (const Limit *row = runtime->limits; row->operators; row++)
        if (releases_include(row->releases, version))
            add_limit(target, row);
}

static bool same_but_for_case(const char *a, const char *b) {
    enum { LOWER_CASE = 'a' - 'A' };
    while (*a && (*a | LOWER_CASE) == (*b | LOWER_CASE) && *b)
        a++, b++;
    return !*a && !*b;
}

/* A mistyped name would otherwise be an operator that no model has. */
static Entry *known_entry(Target *target, const char *name) {
    if (strstr(name, "::") || op_is_standard(op_named("", name)) ||
        map_get(&target->operators, name))
        return entry_for(target, name);
    for (int op = 1; op < STANDARD_OP_END; op++)
        if (same_but_for_case(name, op_name((Op)op)))
            REFUSE(target->arena, "unknown operator '%s'; did you mean '%s'?", name,
                   op_name((Op)op));
    REFUSE(target->arena,
           "unknown operator '%s'; write one of your own as 'domain::%s', or list it in 'plugins'",
           name, name);
}

static void add_amendments(Target *target) {
    const TargetRequest *request = target->request;
    Release *release = &target->release;
    target->name = request->name ? request->name : target->name;
    if (request->highest_opset) {
        release->lowest_opset = request->lowest_opset;
        release->highest_opset = request->highest_opset;
        release->preferred_opset = 0;
        target->enforces_opsets = true;
    }
    release->highest_ir = request->highest_ir ? request->highest_ir : release->highest_ir;
    for (int op = 1; !request->base && !request->operators.count && op < STANDARD_OP_END; op++)
        entry_for(target, op_name((Op)op))->is_supported = true;
    for (size_t i = 0; i < request->plugins.count; i++)
        entry_for(target, request->plugins.items[i])->is_plugin = true;
    for (size_t i = 0; i < request->operators.count; i++)
        known_entry(target, request->operators.items[i])->is_supported = true;
    for (size_t i = 0; i < request->unsupported.count; i++)
        known_entry(target, request->unsupported.items[i])->is_supported = false;
    FOR_WORDS (name, target->arena, "* function input output")
        entry_for(target, name);
    for (size_t i = 0; i < request->limits.count; i++) {
        const Limit *limit = &request->limits.items[i];
        FOR_WORDS (name, target->arena, limit->operators)
            known_entry(target, name);
        Test *test = add_limit(target, limit);
        test->binds_plugins = true;
        /* It is read at once, so that a mistake shows with any model. */
        condition_of(target, test);
    }
}

static Target *complete(Target *target) {
    if (target->runtime)
        add_base(target);
    add_amendments(target);
    return target;
}

const Target *open_target(Arena *arena, const TargetRequest *request) {
    if (!request->base && !request->name)
        return NULL;
    Target *target = NEW(arena, Target);
    *target = (Target){.arena = arena, .request = request};
    if (request->base)
        choose_base(target);
    return complete(target);
}

const Target *newer_target(const Target *target) {
    if (target->newer || !target->runtime || !target->known_release[1].version)
        return target->newer;
    Target *newer = NEW(target->arena, Target);
    *newer = (Target){.arena = target->arena,
                      .request = target->request,
                      .runtime = target->runtime,
                      .known_release = target->known_release + 1,
                      .chip = target->chip};
    return ((Target *)target)->newer = complete(newer);
}
