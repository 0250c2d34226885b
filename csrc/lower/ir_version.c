/* Old runtimes refuse a file by its IR version alone, so it should be no higher than it must. */
#include "lower/lower.h"
#include "targets/target.h"

static int version_for_value(const Value *value) {
    if (!value)
        return 0;
    int version = value->sparse ? 6 : ir_version_for_dtype(value->type.dtype);
    return (int)max_int(version, value->type.kind == TYPE_OPTIONAL ? 8 : 0);
}

static int version_for_graph(const Graph *graph) {
    /* Version 3 has no initializer that a caller may override, and only Constant nodes in a
     * subgraph. */
    int64_t version = 0;
    for (size_t i = 0; graph->owner && i < graph->initializers.count; i++)
        version = max_int(version, graph->initializers.items[i]->constant ? 0 : 4);
    for (size_t i = 0; i < graph->inputs.count; i++) {
        const Value *input = graph->inputs.items[i];
        version = max_int(version, input->initializer && !input->constant ? 4 : 0);
        version = max_int(version, version_for_value(input));
    }
    FOR_NODES (node, graph) {
        /* Functions, and what else the file may say of them, stay as they were written. */
        if (node->op == OP_Call)
            return INT32_MAX;
        for (int i = 0; i < node->input_count; i++)
            version = max_int(version, version_for_value(node_input(node, i)));
        for (int i = 0; i < node->output_count; i++)
            version = max_int(version, version_for_value(node->outputs[i]));
        for (int i = 0; i < node->subgraph_count; i++)
            version = max_int(version, version_for_graph(node->subgraphs[i].graph));
    }
    return (int)version;
}

static int version_for_imports(const Pb__Model *model) {
    for (size_t i = 0; i < model->n_opset_import; i++)
        if (same_string(model->opset_import[i]->domain, "ai.onnx.ml"))
            return model->opset_import[i]->version > 2
                       ? (int)min_int(model->opset_import[i]->version, 9) + 5
                       : 0;
    return 0;
}

/* From version 4, an initializer that is also an input can be overridden. */
static void keep_initializers_constant(Graph *graph) {
    size_t kept = 0;
    for (size_t i = 0; i < graph->inputs.count; i++) {
        Value *input = graph->inputs.items[i];
        input->is_input = !input->constant;
        if (input->is_input)
            graph->inputs.items[kept++] = input;
    }
    graph->inputs.count = kept;
}

void set_ir_version(Ir *ir) {
    int64_t contents = max_int(version_for_graph(ir->graph), version_for_imports(ir->proto));
    int64_t needed = min_int(contents, ir->ir_version);
    int64_t version = max_int(ir_version_for(ir->opset), needed);
    version = max_int(version, min_int(ir->ir_version, 4));
    /* An opset is only by custom tied to the IR version that came out with it. */
    int highest = ir->target ? ir->target->release.highest_ir : 0;
    if (highest && highest >= needed &&
        (ir->opset <= ir->target->release.highest_opset || !ir->target->release.highest_opset))
        version = min_int(version, highest);
    if (ir->ir_version < 4 && version >= 4)
        keep_initializers_constant(ir->graph);
    if (version != ir->ir_version)
        ir_note_change(ir, "set-ir-version");
    ir->ir_version = version;
}
