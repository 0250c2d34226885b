#include "base/path_syntax.h"

static const char EXTENSIONS[] =
    "py pyc pyi pyx ipynb cpp cc cu h hpp so dll dylib sh pt pth ckpt safetensors bin pkl pickle "
    "joblib onnx ort pb pbtxt h5 hdf5 keras tflite pdmodel pdparams pdiparams caffemodel prototxt "
    "params weights engine gguf nemo npy npz yaml yml json jsonl toml cfg ini txt csv tsv parquet "
    "log db zip tar gz jpg jpeg png wav mp4";

static int count_backslashes(Span text, const char *at) {
    int count = 0;
    while (count < 8 && peek(text, at, count) == '\\')
        count++;
    return count;
}

int slash_at(Span text, const char *at) {
    int escapes = count_backslashes(text, at);
    return peek(text, at, escapes) == '/' ? escapes + 1 : 0;
}

static bool starts_line(Span text, const char *at) {
    return at == text.start || at[-1] == '\n' || comes_after(text, at, "\\n");
}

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

bool parse_root(Parser *parser, Span whole_text, LocalPath *path) {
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
    if (separator_at(parser, at))
        return 0;
    if (run)
        return is_one_of(peek(parser->text, at, run), "ux ") ? run + 1 : 0;
    if (is_one_of(c, "=@") && is_one_of(peek(parser->text, at, 1), "/\\"))
        return 0; /* the next path starts there */
    return (unsigned char)c >= ' ' && c != parser->quote && !is_one_of(c, "\"<>|*?:");
}

bool is_punctuation(char c) {
    return is_one_of(c, " ,;()[]{}'`");
}

bool has_extension(Span name) {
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

void parse_parts(Parser parser, LocalPath *path, bool is_lenient) {
    path->count = 0;
    do {
        skip_separators(&parser);
        Span part = {parser.at, parser.at};
        for (int length; (length = name_character(&parser, parser.at)); parser.at += length) {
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

const char *frame_end(const Parser *parser, const char *start) {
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

void parse_frame(Parser parser, const char *end, LocalPath *path) {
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
