#include "ops/ops.h"
#include "rules/rules.h"

/* Before this, `is_test` chose the mode, and its default was training. */
enum { IS_TEST_UNTIL = 7 };

typedef enum Kind { DROPOUT, BATCH_NORM, TRAINER, KIND_COUNT } Kind;

static const char *const problems[KIND_COUNT] = {
    [DROPOUT] = "it is in training mode, so it drops values at random",
    [BATCH_NORM] = "it is in training mode, so it normalizes with each batch's own statistics",
    [TRAINER] = "it is an operator for training, which inference runtimes lack",
};

typedef struct Group {
    const Node *first;
    size_t count;
} Group;

/* For each kind, the nodes that are sure to run and those in branches. */
typedef struct Survey {
    Group groups[KIND_COUNT][2];
} Survey;

/* Also the default of an input that a caller may override. */
static bool usual_number(const Value *value, double *number) {
    const Tensor *tensor = value ? value->initializer : NULL;
    if (!tensor || !tensor->data || tensor->count != 1 || !dtype_is_arithmetic(tensor->dtype))
        return value_scalar(value, number);
    *number = tensor_double(tensor, 0);
    return true;
}

/* A mode that the caller chooses with an input is a feature. */
static bool drops(const Node *node, int ratio_index) {
    double mode, ratio;
    return usual_number(node_input(node, ratio_index + 1), &mode) && mode != 0 &&
           !(usual_number(node_input(node, ratio_index), &ratio) && ratio == 0);
}

static bool has_statistics(const Node *node) {
    for (int i = 1; i < node->output_count; i++)
        if (node->outputs[i])
            return true;
    return false;
}

static bool ends_with(const char *text, const char *end) {
    return strlen(text) >= strlen(end) && same_string(text + strlen(text) - strlen(end), end);
}

/* KIND_COUNT for a node that is fit for inference. */
static Kind kind_of(const Node *node) {
    if (node->op == OP_Dropout)
        return drops(node, 1) ? DROPOUT : KIND_COUNT;
    if (node->op == OP_BatchNormalization)
        return (node->opset >= 14 ? node_int(node, "training_mode", 0) : has_statistics(node))
                   ? BATCH_NORM
                   : KIND_COUNT;
    if (node->op != OP_Unknown || !node->proto || !node->proto->op_type)
        return KIND_COUNT;
    const char *domain = node->proto->domain, *name = node->proto->op_type;
    if (is_standard_domain(domain) && node->opset && node->opset < IS_TEST_UNTIL &&
        !node_int(node, "is_test", 0)) {
        if (same_string(name, "Dropout") && node_float(node, "ratio", 0.5) != 0)
            return DROPOUT;
        return same_string(name, "BatchNormalization") ? BATCH_NORM : KIND_COUNT;
    }
    bool is_microsoft = same_string(domain, MICROSOFT_DOMAIN);
    if (is_microsoft && ((same_string(name, "BiasDropout") && drops(node, 3)) ||
                         (same_string(name, "BitmaskDropout") && drops(node, 1))))
        return DROPOUT;
    bool trains = same_string(domain, "ai.onnx.preview.training") ||
                  same_string(domain, "ai.onnx.training") ||
                  (is_microsoft && (ends_with(name, "Grad") || ends_with(name, "Optimizer")));
    return trains ? TRAINER : KIND_COUNT;
}

static void note_node(Node *node, void *survey) {
    Kind kind = kind_of(node);
    if (kind == KIND_COUNT)
        return;
    Group *group = &((Survey *)survey)->groups[kind][is_in_branch(node)];
    if (!group->count++)
        group->first = node;
}

static void check(Checker *checker, Graph *graph) {
    if (graph->owner)
        return;
    Survey survey = {0};
    visit_all_nodes(graph, note_node, &survey);
    for (int kind = 0; kind < KIND_COUNT; kind++) {
        const Group *groups = survey.groups[kind];
        size_t count = groups[0].count + groups[1].count;
        if (!count)
            continue;
        const char *others = count == 1 ? ""
                                        : arena_format(graph->ir->space.scratch,
                                                       " (the first of %zu such nodes)", count);
        onnxfix_finding *finding =
            REPORT(checker, groups[!groups[0].count].first, "%s%s", problems[kind], others);
        if (!groups[0].count)
            finding->severity = ONNXFIX_NOTE;
    }
}

const Rule training_mode_rule = {
    .code = "training-mode",
    .severity = ONNXFIX_WARNING,
    .severities = "warning or note",
    .check_graph = check,
    .explanation =
        "A Dropout or BatchNormalization is in training mode, or a node is from a training domain. "
        "Results are then random or depend on the rest of the batch, and many runtimes refuse the "
        "node or ignore its mode. `fix` leaves it, since a cure changes the results. In PyTorch, "
        "call `model.eval()`, export again without `training=`, and pass `training=self.training` "
        "to `F.dropout`; in Keras, call the model with `training=False`. Inside a branch of an If "
        "it is a note, and a Dropout whose mode is an input is not listed. If it is meant, as in "
        "Monte Carlo dropout or with `track_running_stats=False`, ignore this code.",
};
