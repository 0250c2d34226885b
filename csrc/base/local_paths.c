/* A slash proves little: node names, JSON pointers, URLs and class labels have them too. So each
 * candidate is first parsed, and then counts only with evidence. */
#include "base/local_paths.h"

enum { MAX_PATH_BYTES = 2048, MAX_SCHEME_BYTES = 16 };

static const char HOME_FOLDERS[] = "home homes users";
/* These have a folder for each user as well, but only at the top. */
static const char SHARED_FOLDERS[] = "scratch media";
static const char LOCAL_ROOTS[] =
    "home homes root tmp mnt media volumes private var opt srv content kaggle workspace workspaces "
    "scratch nfs gpfs lustre cygdrive";
/* The same on every machine. */
static const char SYSTEM_ROOTS[] = "etc dev proc sys";
static const char EXTENSIONS[] =
    "py pyc pyi pyx ipynb cpp cc cu h hpp so dll dylib sh pt pth ckpt safetensors bin pkl pickle "
    "joblib onnx ort pb pbtxt h5 hdf5 keras tflite pdmodel pdparams pdiparams caffemodel prototxt "
    "params weights engine gguf nemo npy npz yaml yml json jsonl toml cfg ini txt csv tsv parquet "
    "log db zip tar gz jpg jpeg png wav mp4";
/* Words that announce a path. */
static const char *const CUES[] = {
    "converted from", "trained on", "dir",        "directory",   "folder",       "name_or_path",
    "model_path",     "data_path",  "file_path",  "config_path", "weights_path", "checkpoint_path",
    "dataset_path",   "dataset",    "checkpoint", "weights",     "cwd"};

/* Characters */

static bool is_letter(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static bool is_alphanumeric(char c) {
    return is_letter(c) || is_digit(c);
}

static bool is_one_of(char c, const char *set) {
    return c && strchr(set, c);
}

static int lower(char c) {
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

static bool same_letters(const char *text, const char *word, size_t length) {
    for (size_t i = 0; i < length; i++)
        if (lower(text[i]) != word[i])
            return false;
    return true;
}

bool span_is_among(Span span, const char *words) {
    for (size_t length; *words; words += length + (words[length] == ' ')) {
        length = strcspn(words, " ");
        if (length == span_length(span) && same_letters(span.start, words, length))
            return true;
    }
    return false;
}

/* NUL outside the text. */
static char peek(Span text, const char *at, ptrdiff_t offset) {
    if (offset < text.start - at || offset >= text.end - at)
        return '\0';
    return at[offset];
}

static bool goes_on_with(Span text, const char *at, const char *word) {
    return (size_t)(text.end - at) >= strlen(word) && same_letters(at, word, strlen(word));
}

static bool comes_after(Span text, const char *at, const char *word) {
    size_t length = strlen(word);
    return (size_t)(at - text.start) >= length && same_letters(at - length, word, length);
}

static int count_backslashes(Span text, const char *at) {
    int count = 0;
    while (count < 8 && peek(text, at, count) == '\\')
        count++;
    return count;
}

/* The length of "/", or of "\/" as JSON may write it; else 0. */
static int slash_at(Span text, const char *at) {
    int escapes = count_backslashes(text, at);
    return peek(text, at, escapes) == '/' ? escapes + 1 : 0;
}

static bool starts_line(Span text, const char *at) {
    return at == text.start || at[-1] == '\n' || comes_after(text, at, "\\n");
}

static bool starts_word(Span text, const char *at) {
    char before = peek(text, at, -1);
    return !before || is_one_of(before, " \t\r\n\"'`=([{,;:>|@") ||
           (peek(text, at, -2) == '\\' && is_one_of(before, "nrt"));
}

/* Parsing */

typedef struct Parser {
    Span text; /* cut off where a path would be too long */
    const char *at;
    int backslashes; /* that make a separator: 2 in JSON, 4 in JSON within JSON, 0 for POSIX */
    char quote;      /* that opened the path, or NUL */
    bool has_scheme;
} Parser;

static int separator_at(const Parser *parser, const char *at) {
    int slash = slash_at(parser->text, at), width = parser->backslashes;
    int run = count_backslashes(parser->text, at);
    /* In `x.py\", line`, the backslash belongs to the quote. */
    bool is_escape = run == width && width == 1 && peek(parser->text, at, 1) == '"';
    return slash ? slash : width && run >= width && !is_escape ? width : 0;
}

static void skip_separators(Parser *parser) {
    for (int length; (length = separator_at(parser, parser->at));)
        parser->at += length;
}

/* In JSON or Python's notation, so that a backslash of Windows is doubled. */
static bool is_quoted_data(Span text) {
    return (*text.start == '{' && is_one_of(peek(text, text.start, 1), "\"' \r\n")) ||
           (*text.start == '[' && is_one_of(text.end[-1], "]\n"));
}

static bool parse_drive(Parser *parser, Span whole_text) {
    const char *at = parser->at;
    if (!is_letter(peek(parser->text, at, 0)) || peek(parser->text, at, 1) != ':')
        return false;
    int run = count_backslashes(parser->text, at + 2), usual = is_quoted_data(whole_text) ? 2 : 1;
    bool has_slash = slash_at(parser->text, at + 2) > 0;
    if (!has_slash && (run < usual || (run != 1 && run != 2 && run != 4)))
        return false;
    parser->backslashes = has_slash ? usual : run;
    parser->at += 2;
    return true;
}

/* Reads what comes before the first folder. */
static bool parse_root(Parser *parser, Span whole_text, LocalPath *path) {
    Span text = parser->text;
    const char *colon = parser->at;
    while (colon - parser->at < MAX_SCHEME_BYTES && is_letter(peek(text, colon, 0)))
        colon++;
    if (colon - parser->at > 1 && peek(text, colon, 0) == ':') {
        bool is_file = span_is_among((Span){parser->at, colon}, "file");
        int slashes = 0;
        for (parser->at = colon + 1; slash_at(text, parser->at); slashes++)
            parser->at += slash_at(text, parser->at);
        parser->has_scheme = is_file;
        path->is_share = slashes == 2;
        path->is_windows = parse_drive(parser, whole_text);
        /* Any scheme without a host names a file, as in sqlite:///. */
        return slashes >= (is_file ? 1 : 3);
    }
    int run = count_backslashes(text, parser->at);
    if (!slash_at(text, parser->at) && (run == 2 || run == 4 || run == 8)) {
        parser->at += run;
        parser->backslashes = run / 2;
        if (peek(text, parser->at, 0) == '?' && separator_at(parser, parser->at + 1))
            parser->at += 1 + separator_at(parser, parser->at + 1);
        path->is_share = !parse_drive(parser, whole_text);
        path->is_windows = true;
        return !separator_at(parser, parser->at) == path->is_share &&
               (run > 2 || !is_quoted_data(whole_text));
    }
    path->is_windows = parse_drive(parser, whole_text);
    return path->is_windows || slash_at(text, parser->at);
}

/* The length of the character of a name that is there, with its escape; 0 if none is. */
static int name_character(const Parser *parser, const char *at) {
    char c = peek(parser->text, at, 0);
    int run = count_backslashes(parser->text, at);
    if (run)
        return is_one_of(peek(parser->text, at, run), "ux ") ? run + 1 : 0;
    if (is_one_of(c, "=@") && is_one_of(peek(parser->text, at, 1), "/\\"))
        return 0; /* the next path starts there */
    return (unsigned char)c >= ' ' && c != parser->quote && !is_one_of(c, "\"<>|*?:");
}

/* Names may hold these, but in running text they end one. */
static bool is_punctuation(char c) {
    return is_one_of(c, " ,;()[]{}'`");
}

static bool has_extension(Span name) {
    while (name.end > name.start && is_one_of(name.end[-1], ".!"))
        name.end--; /* of the sentence */
    const char *dot = name.end;
    while (dot > name.start && is_alphanumeric(dot[-1]))
        dot--;
    return dot - name.start > 1 && dot[-1] == '.' &&
           span_is_among((Span){dot, name.end}, EXTENSIONS);
}

static void add_part(LocalPath *path, Span part) {
    if (!span_length(part))
        return;
    /* Of a longer path the end matters more than the middle. */
    path->count -= path->count == MAX_PATH_PARTS;
    path->parts[path->count++] = part;
    path->whole.end = part.end;
}

/* Reads folders and a name. With `is_lenient`, they may hold punctuation. */
static void parse_parts(Parser parser, LocalPath *path, bool is_lenient) {
    path->count = 0;
    do {
        skip_separators(&parser);
        Span part = {parser.at, parser.at};
        for (int length;
             !separator_at(&parser, parser.at) && (length = name_character(&parser, parser.at));
             parser.at += length) {
            char c = *parser.at;
            if (is_punctuation(c) && (!is_lenient || has_extension((Span){part.start, parser.at})))
                break;
            if (!is_punctuation(c) || is_one_of(c, ")]}"))
                part.end = parser.at + length;
        }
        add_part(path, part);
        /* After a space, a separator starts the next path. */
        if (part.end != parser.at)
            return;
    } while (path->count < MAX_PATH_PARTS && separator_at(&parser, parser.at));
}

/* `end` if it is not there. Stack traces run to megabytes, so they are left to memchr. */
static const char *find(const char *at, const char *end, char c) {
    const char *found = memchr(at, c, (size_t)(end - at));
    return found ? found : end;
}

/* `File "path", line 12` from Python, or `path(12): function` from TorchScript. Returns where the
 * path ends, or NULL. */
static const char *frame_end(const Parser *parser, const char *start) {
    Span text = parser->text;
    int escapes = 0;
    while (peek(text, start, -2 - escapes) == '\\' && escapes < 8)
        escapes++;
    const char *end;
    if (parser->quote == '"' && comes_after(text, start - 1 - escapes, "file ")) {
        end = find(parser->at, text.end, '"');
        if (!goes_on_with(text, end, "\", line ") || end - parser->at < escapes)
            return NULL;
        for (; escapes; escapes--)
            if (*--end != '\\')
                return NULL;
    } else if (starts_line(text, start)) {
        const char *colon = find(parser->at, text.end, ':');
        if (colon == parser->at || !goes_on_with(text, colon - 1, "): "))
            return NULL;
        for (end = colon - 2; end > parser->at && is_digit(*end);)
            end--;
        if (end <= parser->at || end == colon - 2 || *end != '(' ||
            find(parser->at, end, '"') != end)
            return NULL;
    } else {
        return NULL;
    }
    return find(parser->at, end, '\n') == end ? end : NULL;
}

static void parse_frame(Parser parser, const char *end, LocalPath *path) {
    parser.text.end = end;
    bool is_plain = find(parser.at, end, '\\') == end;
    while (parser.at < end) {
        const char *start = parser.at;
        if (is_plain)
            parser.at = find(start, end, '/');
        while (!is_plain && parser.at < end && !separator_at(&parser, parser.at))
            parser.at++;
        add_part(path, (Span){start, parser.at});
        parser.at += is_plain ? parser.at < end : separator_at(&parser, parser.at);
    }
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
    bool is_local =
        is_capital ? span_is_among(root, "users volumes") : span_is_among(root, LOCAL_ROOTS);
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
