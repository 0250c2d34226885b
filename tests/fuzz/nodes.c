/* Mutations of operators, attributes and edges. */
#include "ir/dtype.h"
#include "mutator.h"

static char *fresh_name(Mutator *m) {
    return arena_format(m->arena, "v%zx", below(m, 1 << 16));
}

char *some_value(Mutator *m, const Pb__Graph *graph, size_t node_count) {
    VEC(char *) names = {0};
    for (size_t i = 0; i < graph->n_input; i++)
        VEC_PUSH(m->arena, names, graph->input[i]->name);
    for (size_t i = 0; i < graph->n_initializer; i++)
        VEC_PUSH(m->arena, names, graph->initializer[i]->name);
    for (size_t i = 0; i < node_count; i++)
        for (size_t j = 0; j < graph->node[i]->n_output; j++)
            VEC_PUSH(m->arena, names, graph->node[i]->output[j]);
    char *name = names.count ? names.items[below(m, names.count)] : NULL;
    return name ? name : "";
}

static Pb__OperatorSet *import_of(const Pb__Model *model, const char *domain) {
    for (size_t i = 0; i < model->n_opset_import; i++)
        if (same_string(model->opset_import[i]->domain, domain))
            return model->opset_import[i];
    return NULL;
}

static Pb__OperatorSet *ensure_import(Mutator *m, const char *domain) {
    if (!import_of(m->model, domain)) {
        Pb__OperatorSet *import = CREATE(m, operator_set);
        import->domain = (char *)domain;
        SET(import, version, is_blank(domain) ? NEWEST_OPSET : 1);
        APPEND(m, m->model, opset_import, import);
    }
    return import_of(m->model, domain);
}

static const Schema *schema_of(Mutator *m, Op op) {
    int64_t opset = ensure_import(m, "")->version;
    return op_is_standard(op) && opset > 0 && opset <= NEWEST_OPSET ? schema_at(op, (int)opset)
                                                                    : NULL;
}

static const Schema *schema_of_node(Mutator *m, const Pb__Node *node) {
    return node->op_type ? schema_of(m, op_named(node->domain, node->op_type)) : NULL;
}

void change_opset(Mutator *m) {
    SET(ensure_import(m, ""), version, ONE_IN(m, 8) ? other_integer(m, 7) : some_opset(m));
    if (ONE_IN(m, 4))
        SET(m->model, ir_version, (int64_t)below(m, 15));
}

/* Attributes */

static void change_ints(Mutator *m, Pb__Attribute *attribute) {
    size_t at = below(m, attribute->n_ints), choice = attribute->n_ints ? below(m, 8) : 0;
    if (choice == 0)
        INSERT(m, attribute, ints, at, (int64_t)below(m, 3));
    else if (choice == 1)
        REMOVE(attribute, ints, at);
    else
        attribute->ints[at] = other_integer(m, attribute->ints[at]);
    for (size_t i = 0; choice == 2 && i < attribute->n_ints; i++)
        attribute->ints[i] = attribute->ints[at];
}

static void change_value(Mutator *m, Pb__Attribute *attribute) {
    if (attribute->type == ATTR_INT)
        SET(attribute, i, other_integer(m, attribute->i));
    else if (attribute->type == ATTR_FLOAT)
        SET(attribute, f, (float)other_real(m, attribute->f));
    else if (attribute->type == ATTR_STRING)
        SET(attribute, s, bytes_of(some_word(m, attribute->name)));
    else if (attribute->type == ATTR_TENSOR)
        attribute->t = some_tensor(m, attribute->t ? attribute->t->data_type : some_dtype(m), NULL);
    else if (attribute->type == ATTR_INTS)
        change_ints(m, attribute);
    else if (attribute->type == ATTR_FLOATS)
        INSERT(m, attribute, floats, 0, (float)other_real(m, 1));
    else if (attribute->type == ATTR_STRINGS)
        INSERT(m, attribute, strings, 0, bytes_of(some_word(m, attribute->name)));
}

void change_attribute(Mutator *m) {
    Pb__Attribute *attribute = PICK(m, attribute);
    if (attribute)
        change_value(m, attribute);
    else
        add_attribute(m);
}

static Pb__Attribute *put_attribute(Mutator *m, Pb__Node *node, const char *name, int type) {
    for (size_t i = node->n_attribute; i--;)
        if (same_string(node->attribute[i]->name, name))
            REMOVE(node, attribute, i);
    Pb__Attribute *attribute = CREATE(m, attribute);
    attribute->name = (char *)name;
    SET(attribute, type, type);
    APPEND(m, node, attribute, attribute);
    return attribute;
}

static void put_formal_attribute(Mutator *m, Pb__Node *node, const AttrSchema *formal) {
    Pb__Attribute *attribute = put_attribute(m, node, formal->name, formal->type);
    size_t axes = ONE_IN(m, 2) ? 2 : 1 + below(m, 3);
    for (size_t i = 0; formal->type == ATTR_INTS && i < axes << same_string(formal->name, "pads");
         i++)
        APPEND(m, attribute, ints, 1);
    change_value(m, attribute);
}

void add_attribute(Mutator *m) {
    Pb__Node *node = PICK(m, node);
    const Schema *schema = node ? schema_of_node(m, node) : NULL;
    if (schema && schema->attr_count)
        put_formal_attribute(m, node, &schema->attrs[below(m, (size_t)schema->attr_count)]);
}

/* Operators and operands */

/* For the node at `position`: a value that precedes it, or a new constant of a type that it takes.
 */
static char *some_operand(Mutator *m, Pb__Graph *graph, size_t position, size_t index) {
    const Schema *schema = schema_of_node(m, graph->node[position]);
    const Formal *formal = schema ? schema_input(schema, (int)index) : NULL;
    int dtype = DT_FLOAT;
    for (int tries = 0; formal && !formal_takes(formal, dtype) && tries < 20; tries++)
        dtype = some_dtype(m);
    if (ONE_IN(m, dtype == DT_FLOAT ? 2 : 8))
        return some_value(m, graph, position);
    char *name = fresh_name(m);
    APPEND(m, graph, initializer, some_tensor(m, dtype, name));
    return name;
}

static void set_operator(Mutator *m, Pb__Graph *graph, size_t position, Op op) {
    Pb__Node *node = graph->node[position];
    node->op_type = (char *)op_name(op);
    node->domain = (char *)op_domain(op);
    ensure_import(m, node->domain);
    const Schema *schema = schema_of(m, op);
    if (!schema)
        return;
    for (size_t i = node->n_attribute; i--;)
        if (!node->attribute[i]->name || !schema_attr(schema, node->attribute[i]->name))
            REMOVE(node, attribute, i);
    for (int i = 0; i < schema->attr_count; i++)
        if (schema->attrs[i].required)
            put_formal_attribute(m, node, &schema->attrs[i]);
    if (node->n_input > (size_t)schema->max_inputs)
        node->n_input = (size_t)schema->max_inputs;
    while (node->n_input < (size_t)schema->min_inputs) {
        char *operand = some_operand(m, graph, position, node->n_input);
        APPEND(m, node, input, operand);
    }
    while (node->n_output < (size_t)schema->min_outputs)
        APPEND(m, node, output, fresh_name(m));
}

static Op some_operator(Mutator *m) {
    /* Those that most patterns are made of. */
    static const Op usual[] = {
        OP_Add,   OP_Mul, OP_Div,    OP_Sub,    OP_Cast,    OP_Shape,     OP_Reshape, OP_Transpose,
        OP_Slice, OP_Pad, OP_Gather, OP_Concat, OP_Squeeze, OP_Unsqueeze, OP_Expand,  OP_Identity};
    Op op = (Op)(1 + below(m, OP_Call - 1));
    return op == STANDARD_OP_END || ONE_IN(m, 2) ? ONE_OF(m, usual) : op;
}

void change_operator(Mutator *m) {
    Pb__Graph *graph = PICK(m, graph);
    if (graph->n_node)
        set_operator(m, graph, below(m, graph->n_node), some_operator(m));
}

void rewire_operand(Mutator *m) {
    Pb__Graph *graph = PICK(m, graph);
    if (!graph->n_node)
        return;
    size_t position = below(m, graph->n_node);
    Pb__Node *node = graph->node[position];
    size_t index = below(m, node->n_input + 1), result = below(m, node->n_output + 1);
    if (ONE_IN(m, 4)) {
        INSERT(m, node, output, result, ONE_IN(m, 2) ? "" : fresh_name(m));
        return;
    }
    char *operand = ONE_IN(m, 6) ? "" : some_operand(m, graph, position, index);
    if (index == node->n_input)
        APPEND(m, node, input, operand);
    else
        node->input[index] = operand;
}

/* Edges */

/* Puts `node` between the first output of the node at `position` and its readers. */
static void insert_after(Mutator *m, Pb__Graph *graph, size_t position, Pb__Node *node) {
    Pb__Node *producer = graph->node[position];
    if (!producer->n_output)
        APPEND(m, producer, output, fresh_name(m));
    node->n_output = 0;
    APPEND(m, node, output, producer->output[0]);
    producer->output[0] = fresh_name(m);
    if (node->n_input)
        node->input[0] = producer->output[0];
    else
        APPEND(m, node, input, producer->output[0]);
    INSERT(m, graph, node, position + 1, node);
}

void insert_node(Mutator *m) {
    Pb__Graph *graph = PICK(m, graph);
    if (!graph->n_node)
        return;
    size_t position = below(m, graph->n_node);
    insert_after(m, graph, position, CREATE(m, node));
    set_operator(m, graph, position + 1, some_operator(m));
}

/* Rewrites merge neighbours, and a long chain shows work that grows too fast. */
void repeat_node(Mutator *m) {
    Pb__Graph *graph = PICK(m, graph);
    size_t position = below(m, graph->n_node);
    for (size_t count = ONE_IN(m, 16) ? 40 : 1; graph->n_node && count--; position++) {
        Pb__Node *copy = copy_message(m, graph->node[position]);
        bool squares = copy->n_input > 1 && same_string(copy->input[0], copy->input[1]);
        insert_after(m, graph, position, copy);
        if (squares)
            copy->input[1] = copy->input[0];
    }
}

static void rename_reads(Mutator *m, Pb__Graph *graph, const char *old, char *name) {
    Messages nodes = FIND(m, graph, node);
    for (size_t i = 0; i < nodes.count; i++) {
        Pb__Node *node = nodes.items[i];
        for (size_t j = 0; j < node->n_input; j++)
            if (same_string(node->input[j], old))
                node->input[j] = name;
    }
    for (size_t i = 0; i < graph->n_output; i++)
        if (same_string(graph->output[i]->name, old))
            graph->output[i]->name = name;
}

void skip_node(Mutator *m) {
    Pb__Graph *graph = PICK(m, graph);
    if (!graph->n_node)
        return;
    size_t position = below(m, graph->n_node);
    const Pb__Node *node = graph->node[position];
    for (size_t i = 0; node->n_input && i < node->n_output; i++)
        rename_reads(m, graph, node->output[i], node->input[0]);
    REMOVE(graph, node, position);
}

void expose_value(Mutator *m) {
    Pb__Graph *graph = PICK(m, graph);
    Pb__ValueInfo *output = CREATE(m, value_info);
    output->name = some_value(m, graph, graph->n_node);
    APPEND(m, graph, output, output);
}

/* Where an input's rank is unknown, an inner value gets the shape that the file declares, which
 * nothing has checked against the node. */
void hide_output(Mutator *m) {
    Pb__Graph *graph = m->model->graph;
    if (!graph->n_output)
        return;
    Pb__ValueInfo *output = graph->output[below(m, graph->n_output)];
    APPEND(m, graph, value_info, copy_message(m, output));
    Pb__Node *node = CREATE(m, node);
    node->op_type = ONE_IN(m, 2) ? "Neg" : "Shape";
    APPEND(m, node, input, output->name ? output->name : "");
    APPEND(m, node, output, output->name = fresh_name(m));
    APPEND(m, graph, node, node);
    output->type = NULL;
    for (size_t count = ONE_IN(m, 2) ? 1 : 2 * graph->n_input; count--;)
        forget_input_type(m);
    Pb__Shape *shape =
        pick_message(m, graph->value_info[graph->n_value_info - 1], &pb__shape__descriptor);
    if (shape && ONE_IN(m, 2))
        shape->n_dim = below(m, shape->n_dim);
}

void omit_output(Mutator *m) {
    Pb__Graph *graph = PICK(m, graph);
    Pb__Node *node = graph->n_node ? graph->node[below(m, graph->n_node)] : NULL;
    if (!node || !node->n_output)
        return;
    size_t at = below(m, node->n_output);
    for (size_t i = graph->n_output; i--;)
        if (same_string(graph->output[i]->name, node->output[at]))
            REMOVE(graph, output, i);
    node->output[at] = "";
}

/* Whole graphs */

static char *prefixed(Mutator *m, const char *prefix, char *name) {
    return is_blank(name) ? "" : arena_format(m->arena, "%s%s", prefix, name);
}

/* Replaces the main graph's nodes by one that has the graph's outputs, under new names. */
static Pb__Node *replace_nodes(Mutator *m, char *op_type) {
    Pb__Graph *graph = m->model->graph;
    Pb__Node *node = CREATE(m, node);
    node->op_type = op_type;
    for (size_t i = 0; i < graph->n_output; i++) {
        graph->output[i]->name = prefixed(m, "o", graph->output[i]->name);
        APPEND(m, node, output, graph->output[i]->name);
    }
    graph->n_node = graph->n_value_info = 0;
    APPEND(m, graph, node, node);
    return node;
}

void wrap_in_branch(Mutator *m) {
    Pb__Graph *graph = m->model->graph, *branch = copy_message(m, graph);
    branch->n_input = branch->n_initializer = 0;
    Pb__Node *node = replace_nodes(m, "If");
    put_attribute(m, node, "then_branch", ATTR_GRAPH)->g = branch;
    put_attribute(m, node, "else_branch", ATTR_GRAPH)->g = copy_message(m, branch);
    Pb__Tensor *condition = some_tensor(m, DT_BOOL, fresh_name(m));
    APPEND(m, node, input, condition->name);
    APPEND(m, graph, initializer, condition);
    if (ONE_IN(m, 2))
        make_constant_input(m);
}

void wrap_in_function(Mutator *m) {
    Pb__Graph *graph = m->model->graph;
    Pb__Function *function = CREATE(m, function);
    function->name = fresh_name(m);
    function->domain = ensure_import(m, "local")->domain;
    function->node = graph->node;
    function->n_node = graph->n_node;
    for (size_t i = 0; i < m->model->n_opset_import; i++)
        APPEND(m, function, opset_import, copy_message(m, m->model->opset_import[i]));
    for (size_t i = 0; i < graph->n_output; i++)
        APPEND(m, function, output, prefixed(m, "", graph->output[i]->name));
    for (size_t i = 0; i < graph->n_input; i++)
        APPEND(m, function, input, prefixed(m, "", graph->input[i]->name));
    for (size_t i = 0; i < graph->n_initializer; i++)
        APPEND(m, function, input, prefixed(m, "", graph->initializer[i]->name));
    Pb__Node *call = replace_nodes(m, function->name);
    call->domain = function->domain;
    for (size_t i = 0; i < function->n_input; i++)
        APPEND(m, call, input, function->input[i]);
    Pb__Attribute *attribute = pick_message(m, function, &pb__attribute__descriptor);
    if (attribute && ONE_IN(m, 2)) {
        APPEND(m, call, attribute, copy_message(m, attribute));
        attribute->ref_attr_name = attribute->name;
        if (ONE_IN(m, 4))
            APPEND(m, function, attribute_proto, copy_message(m, attribute));
    }
    APPEND(m, m->model, functions, function);
}

static void prefix_names(Mutator *m, Pb__Graph *graph, const char *prefix) {
    Messages nodes = FIND(m, graph, node), infos = FIND(m, graph, value_info);
    Messages tensors = FIND(m, graph, tensor);
    for (size_t i = 0; i < nodes.count; i++) {
        Pb__Node *node = nodes.items[i];
        for (size_t j = 0; j < node->n_input; j++)
            node->input[j] = prefixed(m, prefix, node->input[j]);
        for (size_t j = 0; j < node->n_output; j++)
            node->output[j] = prefixed(m, prefix, node->output[j]);
    }
    for (size_t i = 0; i < infos.count; i++) {
        Pb__ValueInfo *info = infos.items[i];
        info->name = prefixed(m, prefix, info->name);
    }
    for (size_t i = 0; i < tensors.count; i++) {
        Pb__Tensor *tensor = tensors.items[i];
        tensor->name = prefixed(m, prefix, tensor->name);
    }
}

void chain_graphs(Mutator *m, Pb__Model *donor) {
    Pb__Graph *graph = m->model->graph, *tail = donor->graph;
    prefix_names(m, tail, arena_format(m->arena, "%c", (int)('A' + below(m, 26))));
    if (tail->n_input) {
        size_t fed = below(m, tail->n_input);
        rename_reads(m, tail, tail->input[fed]->name, some_value(m, graph, graph->n_node));
        REMOVE(tail, input, fed);
    }
    for (size_t i = 0; i < tail->n_input; i++)
        APPEND(m, graph, input, tail->input[i]);
    for (size_t i = 0; i < tail->n_initializer; i++)
        APPEND(m, graph, initializer, tail->initializer[i]);
    for (size_t i = 0; i < tail->n_node; i++)
        APPEND(m, graph, node, tail->node[i]);
    for (size_t i = 0; i < tail->n_output; i++) {
        tail->output[i]->type = NULL;
        APPEND(m, graph, output, tail->output[i]);
    }
}
