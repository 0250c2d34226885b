#include "base/checked.h"
#include "base/local_paths.h"
#include "ir/texts.h"
#include "rules/rules.h"

enum { MAX_ROUNDS = 8, EXAMPLES_TRIED = 100, MAX_EXAMPLE_BYTES = 200, PROJECT_DEPTH = 3 };

/* Metadata that lists the model's classes or tokens, whatever they look like. */
static const char WORD_LISTS[] =
    "names labels classes class_names class_labels categories id2label "
    "label2id vocab vocabulary tokens merges character";

static bool is_operator(Span name) {
    char word[40] = {0};
    if (span_length(name) >= sizeof word)
        return false;
    memcpy(word, name.start, span_length(name));
    return op_named("", word) != OP_Unknown;
}

static PathSearch search_in(const char *key, ProtobufCBinaryData data) {
    Span text = {(const char *)data.data, (const char *)data.data + data.len};
    bool is_list = key && span_is_among((Span){key, key + strlen(key)}, WORD_LISTS) &&
                   (memchr(data.data, ',', data.len) || memchr(data.data, '\n', data.len) ||
                    *text.start == '[' || *text.start == '{');
    return (PathSearch){
        .text = text, .key = key, .is_operator = is_operator, .at = is_list ? text.end : NULL};
}

static bool is_python_version(Span name) {
    size_t stem = strlen("python");
    return span_length(name) > stem &&
           span_is_among((Span){name.start, name.start + stem}, "python") &&
           name.start[stem] >= '2' && name.start[stem] <= '9';
}

/* How many parts lead to the folder that Python imports the file from; 0 outside a library. */
static int library_depth(const LocalPath *path) {
    const Span *parts = path->parts;
    int folders = path->count - 1, first = home_depth(path);
    for (int i = folders; i > first; i--)
        if (span_is_among(parts[i - 1], "site-packages dist-packages"))
            return i;
    for (int i = folders; i > first && i > 1; i--) {
        Span outer = parts[i - 2], inner = parts[i - 1];
        if ((span_is_among(outer, "lib lib64") && is_python_version(inner)) ||
            (is_python_version(outer) && span_is_among(inner, "lib")))
            return i;
    }
    /* In a checkout too, these must still be told from the user's code; see node_source. */
    for (int i = first > 1 ? first : 1; path->is_frame && i < folders; i++)
        if (span_is_among(parts[i], "torch"))
            return i > 1 && span_is_among(parts[i - 1], "onnxfix") ? i - 1 : i;
    return 0;
}

/* The test */

typedef struct Census {
    Arena *arena;
    size_t count;
    const char *example, *key;
    bool is_personal, is_frame; /* the example */
} Census;

static ProtobufCBinaryData count_paths(void *user, const char *key, ProtobufCBinaryData text) {
    Census *census = user;
    LocalPath path;
    for (PathSearch search = search_in(key, text); next_local_path(&search, &path);
         census->count++) {
        /* The author's own file says more than a library's. */
        if (census->is_personal || census->count > EXAMPLES_TRIED ||
            (census->count && library_depth(&path)))
            continue;
        size_t length = span_length(path.whole);
        census->example = arena_substring(census->arena, path.whole.start,
                                          length < MAX_EXAMPLE_BYTES ? length : MAX_EXAMPLE_BYTES);
        census->key = key;
        census->is_frame = path.is_frame;
        census->is_personal = !library_depth(&path);
    }
    return text;
}

static void check(Checker *checker, Graph *graph) {
    if (graph->owner)
        return;
    Census census = {.arena = graph->ir->space.scratch};
    Pb__Model model = *graph->ir->proto;
    edit_texts(census.arena, &model, count_paths, &census);
    if (!census.count)
        return;
    const char *place = census.is_frame ? "a stack trace"
                        : census.key ? arena_format(census.arena, "the metadata '%s'", census.key)
                                     : "a description";
    if (census.count == 1)
        REPORT(checker, NULL, "the file holds a local path, '%s', in %s", census.example, place);
    else
        REPORT(checker, NULL, "the file holds %zu local paths, such as '%s' in %s", census.count,
               census.example, place);
}

/* The cure */

static bool same_span(Span a, Span b) {
    return span_length(a) == span_length(b) && memcmp(a.start, b.start, span_length(a)) == 0;
}

/* Source files whose paths start alike. Nothing marks a project's top folder, so it is taken to be
 * the deepest one that holds them all, which leaves out whatever they have in common. */
typedef struct Project {
    const Span *folders;
    int depth, key_depth;
} Project;

typedef struct Cure {
    Ir *ir;
    Table projects;
} Cure;

static Project key_of(const LocalPath *path) {
    int depth = (int)max_int(home_depth(path) + 1, PROJECT_DEPTH + path->is_share);
    return (Project){path->parts, path->count - 1, (int)min_int(depth, path->count - 1)};
}

static int shared_depth(const Project *a, const Project *b) {
    int depth = 0;
    while (depth < a->depth && depth < b->depth && same_span(a->folders[depth], b->folders[depth]))
        depth++;
    return depth;
}

static bool is_same_project(const void *entry, const void *key) {
    const Project *a = entry, *b = key;
    return a->key_depth == b->key_depth && shared_depth(a, b) >= a->key_depth;
}

static uint64_t project_hash(const Project *project) {
    uint64_t hash = 0;
    for (int i = 0; i < project->key_depth; i++)
        hash = hash_bytes(hash, project->folders[i].start, span_length(project->folders[i]));
    return hash;
}

static ProtobufCBinaryData note_projects(void *user, const char *key, ProtobufCBinaryData text) {
    Cure *cure = user;
    Arena *arena = cure->ir->arena;
    LocalPath path;
    for (PathSearch search = search_in(key, text); next_local_path(&search, &path);) {
        if (!path.is_frame || library_depth(&path))
            continue;
        Project own = key_of(&path);
        Project *known = table_find(&cure->projects, project_hash(&own), is_same_project, &own);
        if (known) {
            known->depth = shared_depth(known, &own);
            continue;
        }
        own.folders = COPY_ARRAY(arena, Span, own.folders, own.depth);
        table_add(arena, &cure->projects, project_hash(&own), COPY_ARRAY(arena, Project, &own, 1));
    }
    return text;
}

static bool holds_span(Span text, Span word) {
    for (; span_length(text) >= span_length(word); text.start++)
        if (memcmp(text.start, word.start, span_length(word)) == 0)
            return true;
    return false;
}

/* The first part that stays. */
static int first_kept(const Cure *cure, const LocalPath *path) {
    int first = library_depth(path), last = path->count - 1, home = home_depth(path);
    if (first)
        return first;
    Project own = key_of(path);
    const Project *project =
        path->is_frame ? table_find(&cure->projects, project_hash(&own), is_same_project, &own)
                       : NULL;
    first = project ? shared_depth(project, &own) : last;
    if (!home || (path->is_frame && home > last))
        return first;
    /* The user's name may come again, as in runs/alice-3/model.py. */
    Span user = path->parts[home - 1];
    for (int i = first; i <= last; i++)
        if (i < last ? span_length(user) > 2 && holds_span(path->parts[i], user)
                     : same_span(path->parts[i], user))
            first = i + 1;
    return first;
}

/* Returns the text itself if it holds no path. */
static ProtobufCBinaryData shorten_once(Cure *cure, const char *key, ProtobufCBinaryData text) {
    Text result = {.arena = cure->ir->space.scratch};
    PathSearch search = search_in(key, text);
    const char *done = search.text.start;
    for (LocalPath path; next_local_path(&search, &path); done = path.whole.end) {
        text_append(&result, done, (size_t)(path.whole.start - done));
        int first = first_kept(cure, &path);
        text_add(&result, first == path.count ? "~" : "");
        /* A slash needs no escape in any notation, and Windows takes it too. */
        for (int i = first; i < path.count; i++) {
            text_add(&result, i > first ? "/" : "");
            text_append(&result, path.parts[i].start, span_length(path.parts[i]));
        }
        ir_note_change(cure->ir, "shorten-local-path");
    }
    if (done == search.text.start)
        return text;
    text_append(&result, done, (size_t)(search.text.end - done));
    return (ProtobufCBinaryData){result.length,
                                 arena_copy(cure->ir->arena, result.data, result.length, 1)};
}

/* What is left of one path may form another with its neighbours. */
static ProtobufCBinaryData shorten(void *user, const char *key, ProtobufCBinaryData text) {
    Cure *cure = user;
    for (int round = 0; round < MAX_ROUNDS; round++) {
        ProtobufCBinaryData shorter = shorten_once(cure, key, text);
        arena_reset(cure->ir->space.scratch);
        if (shorter.data == text.data)
            return text;
        text = shorter;
    }
    return (ProtobufCBinaryData){0, text.data};
}

static void cure_paths(Ir *ir, Pb__Model *model) {
    Cure cure = {.ir = ir};
    edit_texts(ir->arena, model, note_projects, &cure);
    edit_texts(ir->arena, model, shorten, &cure);
}

const Rule local_path_rule = {
    .code = "local-path",
    .severity = ONNXFIX_WARNING,
    .fixable = true,
    .check_graph = check,
    .cure_message = cure_paths,
    .explanation =
        "A stack trace, a description or metadata holds an absolute path from the author's machine."
        " That publishes user and folder names, and makes the file depend on where it was exported."
        " `fix` makes a library's path relative to `site-packages` or the standard library, and a "
        "source file's relative to the deepest folder that holds the model's own source files, so "
        "findings still name file and line. Of any other path it keeps the last name. Outside a "
        "stack trace, a POSIX path counts if it starts in a folder such as `/home` or `/tmp`, ends "
        "in a known file type, or follows a word such as `dir`. URLs, the names of nodes and "
        "values, and attributes are left alone. If a program reads such a path from the metadata, "
        "ignore this code, and `fix` keeps the paths.",
};
