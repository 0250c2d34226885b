/* Text files: pointers, pages, servers' replies and ONNX's own text formats. No message quotes the
 * text, since a stranger's "model" may be a link to a file of secrets. */
#include "base/span.h"
#include "io/impostors.h"

#define CONVERT_IT(format)                                                                         \
    "convert it with onnx.save(onnx.load(PATH, format=\"" format "\"), \"binary.onnx\")"
#define DOWNLOAD_IT "check the address and your access, and download it again"

const Impostor lfs_pointer = {"a Git LFS pointer", "`git lfs pull` fetches the real file",
                              STANDS_IN};
static const Impostor conflict = {"text with a merge conflict, as of two Git LFS pointers",
                                  "choose a side with `git checkout --ours` or `--theirs`",
                                  STANDS_IN};
static const Impostor annex = {"a git-annex pointer", "`git annex get` fetches the real file",
                               STANDS_IN};
static const Impostor dvc = {"a DVC pointer", "`dvc pull` fetches the real file beside it",
                             STANDS_IN};
static const Impostor xet = {"a Xet pointer", "`git xet materialize` fetches the real file",
                             STANDS_IN};
static const Impostor link = {"a symbolic link that was checked out as text",
                              "name its target, or check out again with core.symlinks=true",
                              STANDS_IN};
static const Impostor page = {"a web page (HTML)",
                              "download the file itself, by its raw or download link", STANDS_IN};
static const Impostor reply = {"a server's error message", DOWNLOAD_IT, STANDS_IN};
static const Impostor textproto = {"ONNX in protobuf's text format", CONVERT_IT("textproto"),
                                   WAS_ONNX};
static const Impostor onnx_json = {"ONNX in the JSON text format", CONVERT_IT("json"), WAS_ONNX};
static const Impostor onnxtxt = {"ONNX in its own text format", CONVERT_IT("onnxtxt"), WAS_ONNX};
static const Impostor openvino = {"an OpenVINO model in XML", USE_THE_ORIGINAL, FOREIGN};
static const Impostor xml = {"an XML document", DOWNLOAD_IT, STANDS_IN};
static const Impostor json = {"JSON text", NAME_THE_MODEL, FOREIGN};
static const Impostor plain = {"a text file", "open it to see what it says", FOREIGN};

enum { SHORT_TEXT = 1024 };

/* In lower case. The first row that fits decides. */
static const struct {
    const char *start, *holds;
    bool is_short;
    const Impostor *impostor;
} kinds[] = {
    {"<<<<<<< ", "", false, &conflict},
    {"", "\n<<<<<<< ", true, &conflict},
    {"version https://git-lfs", "", true, &lfs_pointer},
    {"version https://hawser", "", true, &lfs_pointer},
    {"# xet version", "", true, &xet},
    {"", "/annex/objects/", true, &annex},
    {"outs:", "", false, &dvc},
    {"", "\nouts:", false, &dvc},
    {"<", "<html", false, &page},
    {"<!doctype html", "", false, &page},
    {"<", "ir_version", false, &onnxtxt},
    {"<", "opset_import", false, &onnxtxt},
    {"<", "<error", false, &reply},
    {"<?xml", "<net ", false, &openvino},
    {"<?xml", "", false, &xml},
    {"<", "", false, &page},
    {"{", "\"ir_version\"", false, &onnx_json},
    {"{", "\"irversion\"", false, &onnx_json},
    {"{", "\"op_type\"", false, &onnx_json},
    {"{", "\"optype\"", false, &onnx_json},
    {"{", "\"error", true, &reply},
    {"{", "\"message\"", true, &reply},
    {"{", "\"detail\"", true, &reply},
    {"{", "", false, &json},
    {"", "ir_version:", false, &textproto},
    {"", "op_type:", false, &textproto},
    {"", ") => (", false, &onnxtxt},
    {"", "not found", true, &reply},
    {"", "denied", true, &reply},
    {"", "forbidden", true, &reply},
    {"", "unauthorized", true, &reply},
    {"", "is restricted", true, &reply},
    {"", "invalid username or password", true, &reply},
    {"", "too many requests", true, &reply},
    {"", "redirecting to", true, &reply},
};

static const struct {
    const char *mark;
    size_t start, step; /* of the bytes that ASCII characters have */
} encodings[] = {{"\xef\xbb\xbf", 3, 1}, {"\xff\xfe", 2, 2}, {"\xfe\xff", 3, 2}, {"", 0, 1}};

static bool is_space(char c) {
    return c == ' ' || (c >= '\t' && c <= '\r');
}

/* Writes the text in lower case, without the space around it. False if the sample is binary. */
static bool normalize(const Sample *sample, char text[SAMPLE_BYTES + 1]) {
    size_t encoding = 0, length = 0;
    while (!after_prefix(sample->head, encodings[encoding].mark))
        encoding++;
    for (size_t at = encodings[encoding].start; at < sample->size; at += encodings[encoding].step) {
        char c = sample->head[at];
        if ((uint8_t)c < ' ' && !is_space(c))
            return false;
        if (length || !is_space(c))
            text[length++] = (char)lower(c);
    }
    while (length && is_space(text[length - 1]))
        length--;
    text[length] = 0;
    return true;
}

static bool is_path(const char *text) {
    if (strchr(text, '\n') || strstr(text, "://"))
        return false;
    const char *dot = strrchr(text, '.');
    return after_prefix(text, "../") || after_prefix(text, "./") || text[0] == '/' ||
           after_prefix(dot, ".onnx") || same_string(dot, ".data") ||
           (strchr(text, '/') && !strchr(text, ' '));
}

const Impostor *identify_text(const Sample *sample) {
    char text[SAMPLE_BYTES + 1];
    if (!normalize(sample, text))
        return NULL;
    bool is_short = sample->size <= SHORT_TEXT;
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (after_prefix(text, kinds[i].start) && strstr(text, kinds[i].holds) &&
            (is_short || !kinds[i].is_short))
            return kinds[i].impostor;
    return is_short && is_path(text) ? &link : &plain;
}
