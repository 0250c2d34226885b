/* A slash proves little: node names, JSON pointers, URLs and class labels have them too. So each
 * candidate is first parsed, and then counts only with evidence. */
#include "base/local_paths.h"

enum { MAX_PATH_BYTES = 2048 };

static const char HOME_FOLDERS[] = "home homes users";
/* These have a folder for each user as well, but only at the top. */
static const char SHARED_FOLDERS[] = "scratch media";
static const char LOCAL_ROOTS[] =
    "home homes tmp mnt srv kaggle workspace workspaces scratch nfs nas efs gpfs lustre "
    "cygdrive";
/* A short JSON pointer may start with these as well. */
static const char AMBIGUOUS_ROOTS[] = "root media private var opt content work storage";
/* The same on every machine. */
static const char SYSTEM_ROOTS[] = "etc dev proc sys";
/* Words that announce a path. */
static const char *const CUES[] = {"converted from", "trained on",   "dir",
                                   "directory",      "folder",       "name_or_path",
                                   "model_path",     "data_path",    "file_path",
                                   "config_path",    "weights_path", "checkpoint_path",
                                   "dataset_path",   "dataset",      "checkpoint",
                                   "weights",        "cwd",          "exported from",
                                   "export_path",    "source_path",  "output_path",
                                   "save_path",      "onnx_path",    "ckpt",
                                   "ckpt_path",      "data_root",    "logdir",
                                   "outdir",         "workdir"};

static bool starts_word(Span text, const char *at) {
    char before = peek(text, at, -1);
    return !before || is_one_of(before, " \t\r\n\"'`=([{,;:>|@") ||
           (peek(text, at, -2) == '\\' && is_one_of(before, "nrt"));
}

/* Evidence */

int home_depth(const LocalPath *path) {
    for (int i = 0; i + 1 < path->count; i++)
        if (span_is_among(path->parts[i], HOME_FOLDERS))
            return i + 2;
    if (path->count > 1 && span_is_among(path->parts[0], SHARED_FOLDERS))
        return 2;
    return 0;
}

static bool ends_in_cue(Span text) {
    for (int i = 0; i < 8 && text.end > text.start && is_one_of(text.end[-1], " :=\"'\\"); i++)
        text.end--;
    for (size_t i = 0; i < COUNT_OF(CUES); i++)
        if (comes_after(text, text.end, CUES[i]) &&
            !is_letter(peek(text, text.end, -1 - (ptrdiff_t)strlen(CUES[i]))))
            return true;
    return false;
}

static bool is_announced(const PathSearch *search, const LocalPath *path) {
    if (path->whole.start == search->text.start && search->key)
        return ends_in_cue((Span){search->key, search->key + strlen(search->key)});
    return ends_in_cue((Span){search->text.start, path->whole.start});
}

/* "/root/conv/Conv_2" and "/var/Gemm_output_0" come from modules that are called root and var. */
static bool is_node_name(const PathSearch *search, const LocalPath *path) {
    Span name = path->parts[path->count - 1];
    const char *end = name.start;
    while (end < name.end && is_alphanumeric(*end))
        end++;
    return (end == name.end || *end == '_') && !has_extension(name) &&
           search->is_operator((Span){name.start, end});
}

static bool is_index(Span part) {
    return span_length(part) <= 2 && is_digit(*part.start) && is_digit(part.end[-1]);
}

/* Text such as "Q:\n" or "\\alpha\n" has escapes where a path would have names. */
static bool has_windows_evidence(const LocalPath *path) {
    bool may_be_escape = !path->is_share && is_one_of(*path->parts[0].start, "nrt");
    for (int i = 0; i < path->count; i++)
        if (span_length(path->parts[i]) == 1 && (may_be_escape || path->is_share) && i < 3)
            return false;
    return path->count >= (may_be_escape || path->is_share ? 3 : 2);
}

static bool has_evidence(const PathSearch *search, const Parser *parser, const LocalPath *path) {
    if (!path->count)
        return false;
    Span root = path->parts[0];
    bool is_file = has_extension(path->parts[path->count - 1]);
    if (parser->has_scheme)
        return true;
    if (path->is_windows)
        return (is_file && path->count > path->is_share) || has_windows_evidence(path);
    if (path->count < 2 || span_is_among(root, SYSTEM_ROOTS) || is_node_name(search, path))
        return false;
    /* "/Home/Kitchen" is a category and "/users/0" a pointer; the real folders are spelled so. */
    bool is_capital = *root.start >= 'A' && *root.start <= 'Z';
    bool is_local = is_capital ? span_is_among(root, "users volumes")
                               : span_is_among(root, LOCAL_ROOTS) ||
                                     (path->count > 2 && span_is_among(root, AMBIGUOUS_ROOTS));
    if (is_file || (is_local && !is_index(path->parts[1])) || is_announced(search, path))
        return true;
    for (int i = 1; i + 1 < path->count; i++)
        if (span_is_among(path->parts[i], "site-packages dist-packages") ||
            (i + 2 < path->count && span_is_among(path->parts[i], "home users") && !is_capital &&
             *path->parts[i].start != 'u'))
            return true;
    return false;
}

static int count_spaces(Span span) {
    int count = 0;
    for (const char *at = span.start; at < span.end; at++)
        count += *at == ' ';
    return count;
}

/* Outside a frame, nothing says where a path ends. It goes on past a space if a quote shows that,
 * or if what follows looks like its rest rather than like the rest of a sentence. */
static bool parse_loose(const PathSearch *search, const Parser *parser, LocalPath *path) {
    LocalPath longer = *path;
    parse_parts(*parser, path, false);
    bool is_evident = has_evidence(search, parser, path);
    if (!path->count || !is_punctuation(peek(parser->text, path->whole.end, 0)))
        return is_evident;
    parse_parts(*parser, &longer, true);
    Span name = longer.parts[longer.count - 1];
    char next = peek(parser->text, name.end, 0);
    bool is_enclosed = parser->quote ? next == parser->quote || next == '\\'
                                     : !next && path->whole.start == search->text.start;
    is_enclosed &= count_spaces(name) <= 1;
    int more = longer.count - path->count, spaces = count_spaces(longer.whole);
    bool is_file = has_extension(name);
    bool goes_on =
        is_enclosed || more > 1 || (more && (path->is_windows || is_file || spaces <= 1));
    if (!goes_on || !(is_evident || ((is_enclosed || path->is_windows || spaces <= 1) &&
                                     has_evidence(search, parser, &longer))))
        return is_evident;
    *path = longer;
    for (const char *at = name.start + 1; !is_enclosed && !is_file && at < name.end; at++)
        if (is_punctuation(*at))
            name.end = path->whole.end = path->parts[path->count - 1].end = at;
    return true;
}

static bool parse_path(const PathSearch *search, const char *start, LocalPath *path) {
    Parser parser = {.text = search->text, .at = start};
    if (search->text.end - start > MAX_PATH_BYTES)
        parser.text.end = start + MAX_PATH_BYTES;
    if (is_one_of(peek(search->text, start, -1), "\"'`"))
        parser.quote = start[-1];
    path->whole = (Span){start, start};
    path->count = 0;
    path->is_windows = path->is_share = false;
    if (!parse_root(&parser, search->text, path))
        return false;
    const char *end = frame_end(&parser, start);
    path->is_frame = end != NULL;
    if (end) {
        parse_frame(parser, end, path);
        return path->count > 0;
    }
    /* "//" starts a comment, a division, or a URL without its scheme. */
    int slash = slash_at(parser.text, start);
    return !(slash && slash_at(parser.text, start + slash)) && parse_loose(search, &parser, path);
}

/* Searching */

/* Where a path would start, if it has its first separator at `at`; or NULL. */
static const char *start_for(Span text, const char *at) {
    if (peek(text, at, -1) == ':') {
        const char *start = at - 1;
        while (at - start <= MAX_SCHEME_BYTES && is_letter(peek(text, start, -1)) &&
               !starts_word(text, start))
            start--;
        bool is_drive = at - start == 2,
             is_url = slash_at(text, at) && slash_at(text, at + slash_at(text, at));
        if (is_drive && !is_alphanumeric(peek(text, start, -1)))
            return start;
        if (starts_word(text, start) &&
            (is_drive || is_url || span_is_among((Span){start, at - 1}, "file")))
            return start;
    }
    /* Chinese and Japanese have no spaces. */
    bool follows_script = (unsigned char)peek(text, at, -1) >= 0x80 &&
                          (goes_on_with(text, at, "/home/") || goes_on_with(text, at, "/users/"));
    return starts_word(text, at) || follows_script ? at : NULL;
}

static const char *url_end(Span text, const char *at) {
    while (at < text.end && (unsigned char)*at > ' ' && !is_one_of(*at, "\"'<>") &&
           !goes_on_with(text, at, "\\n"))
        at++;
    return at;
}

static const char *next_separator(PathSearch *search, const char *at) {
    if (!search->slash || search->slash < at)
        search->slash = find(at, search->text.end, '/');
    if (!search->backslash || search->backslash < at)
        search->backslash = find(at, search->text.end, '\\');
    return search->slash < search->backslash ? search->slash : search->backslash;
}

bool next_local_path(PathSearch *search, LocalPath *path) {
    Span text = search->text;
    const char *first = search->at ? search->at : text.start;
    for (const char *at = first; (at = next_separator(search, at)) < text.end;) {
        const char *start = start_for(text, at);
        if (start && start >= first && parse_path(search, start, path)) {
            search->at = path->whole.end;
            return true;
        }
        int slash = slash_at(text, at);
        bool is_url = peek(text, at, -1) == ':' && slash && slash_at(text, at + slash);
        at = is_url ? url_end(text, at) : at + 1;
    }
    search->at = text.end;
    return false;
}
