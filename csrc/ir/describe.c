/* How messages refer to a node. */
#include "ir/graph.h"

const char *node_op_text(const Node *node) {
    bool as_read = node->op == OP_Unknown || node->op == OP_Call;
    const char *domain = as_read ? node->proto->domain : op_domain(node->op);
    const char *name = as_read ? node->proto->op_type : op_name(node->op);
    if (!name)
        name = "";
    return is_standard_domain(domain) ? name
                                      : arena_format(node_ir(node)->arena, "%s::%s", domain, name);
}

const char *node_label(const Node *node) {
    if (node->origin && !is_blank(node->origin->name))
        return node->origin->name;
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i])
            return value_label(node->outputs[i]);
    return "";
}

static bool is_library_frame(const char *path) {
    return strstr(path, "/torch/") || strstr(path, "/onnxfix/torch/") || path[0] == '<';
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
    const Pb__Node *origin = node->origin;
    Arena *arena = node_ir(node)->arena;
    for (size_t i = 0; origin && i < origin->n_metadata_props; i++)
        if (same_string(origin->metadata_props[i]->key, "pkg.torch.onnx.stack_trace"))
            return user_frame(arena, origin->metadata_props[i]->value, false);
    return origin ? user_frame(arena, origin->doc_string, true) : NULL;
}

const char *node_module(const Node *node) {
    (void)node;
    return NULL;
}
