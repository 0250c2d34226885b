/* Mutations of what the harness is asked to do. */
#include "harness.h"
#include "mutator.h"
#include "rules/rules.h"
#include "targets/words.h"

static void request(Mutator *m, const char *key, const char *value) {
    APPEND(m, m->model, metadata_props, new_entry(m, key, value));
}

static void drop_options(Mutator *m, const char *prefix) {
    for (size_t i = m->model->n_metadata_props; i--;) {
        ProtobufCBinaryData value = m->model->metadata_props[i]->value;
        if (after_prefix(arena_substring(m->arena, value.data, value.len), prefix))
            REMOVE(m->model, metadata_props, i);
    }
}

static void set_option(Mutator *m, const char *prefix, const char *value) {
    drop_options(m, prefix);
    request(m, KEY_OPTION, arena_format(m->arena, "%s%s", prefix, value));
}

static const char *some_target(Mutator *m) {
    size_t runtimes = 0, releases = 0;
    while (runtime_at(runtimes))
        runtimes++;
    const Runtime *runtime = runtime_at(below(m, runtimes));
    while (runtime->releases[releases].version)
        releases++;
    const char *chips = runtime->chips, *chip = NULL;
    while (chips && !ONE_IN(m, 3))
        chip = next_word(m->arena, &chips);
    return arena_format(m->arena, "%s:%s%s%s", runtime->name,
                        runtime->releases[below(m, releases)].version, chip ? "@" : "",
                        chip ? chip : "");
}

void change_target(Mutator *m) {
    const Pb__Node *node = PICK(m, node);
    if (!node || !node->op_type || !ONE_IN(m, 4)) {
        drop_options(m, "target");
        set_option(m, "target=", some_target(m));
        return;
    }
    /* A target that lacks one of the model's operators brings out every cure for it. */
    set_option(m, "target.name=", "mine");
    request(m, KEY_OPTION, arena_format(m->arena, "target.unsupported=%s", node->op_type));
}

static const char *some_input_shape(Mutator *m) {
    const Pb__Graph *graph = m->model->graph;
    Pb__ValueInfo *input = graph->n_input ? graph->input[below(m, graph->n_input)] : NULL;
    size_t rank = FIND(m, input, dimension).count;
    Text text = {.arena = m->arena};
    TEXT_FORMAT(&text, "%s:", input && input->name ? input->name : "");
    for (size_t i = rank ? rank : below(m, 5); i--;) {
        if (ONE_IN(m, 3))
            text_add(&text, some_dimension_name(m));
        else
            text_add_int(&text, other_integer(m, 2));
        text_add(&text, i ? "," : "");
    }
    return text.data;
}

static const char *some_code(Mutator *m) {
    size_t count = 0;
    while (rule_code_at(count))
        count++;
    return rule_code_at(below(m, count));
}

void change_option(Mutator *m) {
    static const char *const spellings[] = {MICROSOFT_DOMAIN, "mmdeploy", "mmcv", "decompose"};
    size_t choice = below(m, 9);
    if (choice == 0)
        set_option(m, "simplify=", ONE_IN(m, 3) ? "1" : "0");
    else if (choice == 1)
        set_option(m, "grid_sample=", ONE_OF(m, spellings));
    else if (choice == 2)
        set_option(m, "input_shape=", some_input_shape(m));
    else if (choice == 3)
        set_option(m, "ignore=", some_code(m));
    else
        set_option(m, "opset=", arena_format(m->arena, "%d", some_opset(m)));
}

void change_command(Mutator *m) {
    static const char *const keys[] = {KEY_REHEARSE,  KEY_INFO,       KEY_EXPLAIN,
                                       KEY_CUT_INPUT, KEY_CUT_OUTPUT, KEY_FILE};
    const Pb__Graph *graph = m->model->graph;
    if (ONE_IN(m, 4)) {
        const char *name = some_value(m, graph, ONE_IN(m, 4) ? graph->n_node : 0);
        request(m, KEY_RETYPE, arena_format(m->arena, "%s %s", dtype_name(some_dtype(m)), name));
    } else {
        request(m, ONE_OF(m, keys), some_value(m, graph, graph->n_node));
    }
}

void drop_request(Mutator *m) {
    if (m->model->n_metadata_props)
        REMOVE(m->model, metadata_props, below(m, m->model->n_metadata_props));
}
