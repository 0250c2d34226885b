/* Where in the PyTorch model a node came from, as far as the exporter recorded it. */
#include "ir/origin.h"

static const char *const DIGITS = "0123456789";
static const char *const SCOPES = "pkg.torch.onnx.name_scopes";
static const char *const STACK_TRACE = "pkg.torch.onnx.stack_trace";

static const ProtobufCBinaryData *metadata(const Pb__Node *origin, const char *key) {
    for (size_t i = 0; i < origin->n_metadata_props; i++)
        if (same_string(origin->metadata_props[i]->key, key))
            return &origin->metadata_props[i]->value;
    return NULL;
}

/* That of torch or of onnxfix/torch, before or after `fix` has made it relative. */
static bool is_library_frame(const char *path) {
    return after_prefix(path, "torch/") || strstr(path, "/torch/") || strstr(path, "\\torch\\") ||
           path[0] == '<';
}

/* `File "path", line 12` on the torch.export path; `path(12): function` from TorchScript. */
static const char *frame_location(Arena *arena, char *line) {
    char *path = strstr(line, "File \"");
    char *end = path ? strstr(path + strlen("File \""), "\", line ") : NULL;
    const char *number;
    if (end) {
        path += strlen("File \"");
        number = end + strlen("\", line ");
    } else {
        end = strstr(line, "): ") ? strstr(line, ".py(") : NULL;
        if (!end)
            return NULL;
        path = line;
        end += strlen(".py");
        number = end + 1;
    }
    *end = '\0';
    int digits = (int)strspn(number, "0123456789");
    return digits && !is_library_frame(path) ? arena_format(arena, "%s:%.*s", path, digits, number)
                                             : NULL;
}

static const char *user_frame(Arena *arena, ProtobufCBinaryData trace, bool innermost_is_first) {
    const char *found = NULL;
    for (char *line = arena_substring(arena, trace.data, trace.len), *end; line; line = end) {
        end = strchr(line, '\n');
        if (end)
            *end++ = '\0';
        const char *location = frame_location(arena, line);
        if (location && !(found && innermost_is_first))
            found = location;
    }
    return found;
}

const char *node_source(const Node *node) {
    if (!node->origin)
        return NULL;
    const ProtobufCBinaryData *trace = metadata(node->origin, STACK_TRACE);
    return user_frame(node_ir(node)->arena, trace ? *trace : node->origin->doc_string, !trace);
}

/* "['', 'layer1', 'layer1.0', 'conv2d_3']": the modules, outermost first, and the operation. */
static const char *module_in_scopes(Arena *arena, const ProtobufCBinaryData *scopes) {
    const char *module = NULL, *last = NULL;
    char *at = arena_substring(arena, scopes->data, scopes->len);
    for (char *start; (start = strpbrk(at, "'\""));) {
        at = strchr(start + 1, *start);
        if (!at)
            break;
        *at++ = '\0';
        module = last;
        last = start + 1;
    }
    /* torch.export has a placeholder for the nodes that its own passes add. */
    return after_prefix(module, "_empty_nn_module_stack") ? NULL : module;
}

/* Where the "_2" that makes a name unique starts, or else the name's end. */
static char *counter_of(char *name) {
    char *mark = strrchr(name, '_');
    return mark && mark[1] && !mark[1 + strspn(mark + 1, DIGITS)] ? mark : name + strlen(name);
}

/* fix names a new node after the one it stands in for: "/up/Resize/Gather". */
static void drop_operators(Arena *arena, char *scope) {
    for (char *slash; (slash = strrchr(scope, '/'));) {
        size_t length = (size_t)(counter_of(slash) - slash) - 1;
        if (op_named("", arena_substring(arena, slash + 1, length)) == OP_Unknown)
            return;
        *slash = '\0';
    }
}

/* Each scope is a module's last name and the indices after it: "/layer1/layer1.0/conv1". */
static char *path_of_scopes(Arena *arena, const char *scopes) {
    Text path = {.arena = arena};
    const char *previous = NULL;
    size_t previous_length = 0;
    while (*scopes++ == '/') {
        size_t length = strcspn(scopes, "/");
        bool extends = previous && length > previous_length && scopes[previous_length] == '.' &&
                       strncmp(scopes, previous, previous_length) == 0;
        size_t shared = extends ? previous_length : 0;
        text_add(&path, path.length && !extends ? "." : "");
        text_append(&path, scopes + shared, length - shared);
        previous = scopes;
        previous_length = length;
        scopes += length;
    }
    return path.data;
}

static bool reads_weight_of(const Node *node, const char *module) {
    for (int i = 0; i < node->input_count; i++) {
        const char *rest =
            node_input(node, i) ? after_prefix(node_input(node, i)->name, module) : NULL;
        if (rest && *rest == '.')
            return true;
    }
    return false;
}

/* The second call of "relu" has the scope "relu_1", but "ln_1" is a module's own name. Only in the
 * former case does the graph hold the same node without the counter. */
static bool is_repeated_call(const Node *node, char *scope, const char *module) {
    Ir *ir = node_ir(node);
    const char *name = node->origin->name, *counter = counter_of(scope), *digits = counter;
    if (!*counter || reads_weight_of(node, module))
        return false;
    while (digits > scope && strchr(DIGITS, digits[-1]))
        digits--;
    if (digits < counter && digits[-1] == '.')
        return true;
    const char *leaf = name + strlen(scope);
    return map_get(&ir->definitions,
                   arena_format(ir->arena, "%.*s/%.*s_output_0", (int)(counter - scope), scope,
                                (int)strcspn(leaf + 1, "/"), leaf + 1)) != NULL;
}

static const char *module_in_name(const Node *node) {
    Arena *arena = node_ir(node)->arena;
    if (!after_prefix(node->origin->name, "/"))
        return NULL;
    char *scope = arena_string(arena, node->origin->name);
    *strrchr(scope, '/') = '\0';
    drop_operators(arena, scope);
    char *module = path_of_scopes(arena, scope);
    if (module && is_repeated_call(node, scope, module))
        *counter_of(module) = '\0';
    return module;
}

const char *node_module(const Node *node) {
    if (!node->origin)
        return NULL;
    const ProtobufCBinaryData *scopes = metadata(node->origin, SCOPES);
    const char *module =
        scopes ? module_in_scopes(node_ir(node)->arena, scopes) : module_in_name(node);
    return is_blank(module) ? NULL : module;
}

static void add_metadata(Arena *arena, Pb__Node *message, const char *key,
                         ProtobufCBinaryData value) {
    Pb__Entry *entry = NEW(arena, Pb__Entry);
    *entry = (Pb__Entry)PB__ENTRY__INIT;
    entry->key = (char *)key;
    entry->has_value = true;
    entry->value = value;
    message->metadata_props[message->n_metadata_props++] = entry;
}

void inherit_origin(const Node *node, Pb__Node *message) {
    if (!node->origin || !node->origin->n_metadata_props || message->n_metadata_props)
        return;
    Arena *arena = node_ir(node)->arena;
    message->metadata_props = NEW_ARRAY(arena, Pb__Entry *, 2);
    if (metadata(node->origin, SCOPES))
        add_metadata(arena, message, SCOPES, *metadata(node->origin, SCOPES));
    const char *source = metadata(node->origin, STACK_TRACE) ? node_source(node) : NULL;
    const char *colon = source ? strrchr(source, ':') : NULL;
    if (!colon)
        return;
    char *frame =
        arena_format(arena, "File \"%.*s\", line %s", (int)(colon - source), source, colon + 1);
    add_metadata(arena, message, STACK_TRACE,
                 (ProtobufCBinaryData){strlen(frame), (uint8_t *)frame});
}
