/* Computing elements: of small values during inference, and of any size for folding. */
#include "ops/ops.h"
#include "ops/symbolic.h"

static const OpRule *rule_of(const Node *node) {
    return node_ir(node)->rules[node->op];
}

/* NULL if an output is not static, or too large. */
static Tensor **allocate_outputs(const Node *node, bool symbolic) {
    Arena *scratch = node_ir(node)->space.scratch;
    Tensor **outputs = NEW_ARRAY(scratch, Tensor *, node->output_count);
    int64_t sizes[MAX_RANK], room = MAX_FOLD_BYTES;
    for (int i = 0; i < node->output_count; i++) {
        const Type *type = node->outputs[i] ? &node->outputs[i]->type : NULL;
        int dtype = symbolic || !type ? DT_SYMBOLIC : type->dtype;
        int64_t size = (int64_t)dtype_size(dtype), extent = size;
        if (!type || !size || !type_is_static(type, sizes))
            return NULL;
        /* An empty tensor is bounded too, since evaluators loop over its other dimensions. */
        for (int axis = 0; axis < type->rank; axis++)
            if (!checked_mul(extent, max_int(sizes[axis], 1), &extent))
                return NULL;
        if (extent > room)
            return NULL;
        room -= extent;
        outputs[i] = tensor_new(scratch, dtype, type->rank, sizes);
    }
    return outputs;
}

static bool run(Node *node, const Tensor **inputs, Tensor **outputs) {
    const OpRule *rule = rule_of(node);
    if (!(rule->flags & RULE_RESHAPES)) {
        int64_t total = 0;
        for (int i = 0; i < node->output_count; i++)
            total += outputs[i]->count;
        return !total ||
               rule->evaluate(&(Eval){node, node_ir(node)->space.scratch, inputs, outputs});
    }
    if (inputs[0]->count != outputs[0]->count || inputs[0]->dtype != outputs[0]->dtype)
        return false;
    copy_elements(outputs[0], 0, inputs[0], 0, outputs[0]->count);
    return true;
}

static bool can_evaluate(const OpRule *rule) {
    return rule && (rule->evaluate || (rule->flags & RULE_RESHAPES)) &&
           !(rule->flags & RULE_RANDOM);
}

static const Tensor *concrete_elements(const Value *value) {
    const Tensor *tensor = value->constant ? value->constant : value->known;
    return tensor_is_loadable(tensor) && tensor->dtype != DT_SYMBOLIC ? tensor : NULL;
}

Tensor **evaluate_node(Node *node) {
    TensorSpace space = node_ir(node)->space;
    if (node->fault || !can_evaluate(rule_of(node)))
        return NULL;
    int64_t bytes = 0;
    for (int i = 0; i < node->input_count; i++) {
        const Value *input = node_input(node, i);
        if (input && !concrete_elements(input))
            return NULL;
        bytes += input ? tensor_bytes(concrete_elements(input)) : 0;
    }
    Tensor **outputs = bytes <= MAX_FOLD_BYTES ? allocate_outputs(node, false) : NULL;
    if (!outputs)
        return NULL;
    const Tensor **inputs = NEW_ARRAY(space.scratch, const Tensor *, node->input_count);
    for (int i = 0; i < node->input_count; i++)
        if (node_input(node, i))
            inputs[i] = tensor_load(space, concrete_elements(node_input(node, i)));
    return run(node, inputs, outputs) ? outputs : NULL;
}

static bool is_small(const Value *value) {
    int64_t count = type_count(&value->type);
    return count >= 0 && count <= MAX_TRACKED_ELEMENTS;
}

const Tensor *in_symbols(const Node *node, int index) {
    const Value *input = node_input(node, index);
    int64_t sizes[MAX_RANK];
    if (!input || !is_small(input) || !type_is_static(&input->type, sizes))
        return NULL;
    const Tensor *elements = value_elements(input);
    if (elements && elements->dtype == DT_SYMBOLIC)
        return elements;
    Ir *ir = node_ir(node);
    Tensor *symbols = tensor_new(ir->space.scratch, DT_SYMBOLIC, input->type.rank, sizes);
    for (int64_t i = 0; elements && i < symbols->count; i++)
        ((Sym *)symbols->data)[i] = sym_of_element(ir->dims, elements, i);
    return symbols;
}

static bool move_symbols(Node *node, Tensor **outputs) {
    const Tensor **inputs =
        NEW_ARRAY(node_ir(node)->space.scratch, const Tensor *, node->input_count);
    bool reshapes = rule_of(node)->flags & RULE_RESHAPES;
    for (int i = 0; i < (reshapes ? 1 : node->input_count); i++) {
        const Value *input = node_input(node, i);
        if (!input)
            continue;
        bool is_data = schema_input(node->schema, i)->variable == node->schema->outputs[0].variable;
        inputs[i] = is_data ? in_symbols(node, i) : is_small(input) ? value_tensor(input) : NULL;
        if (!inputs[i])
            return false;
    }
    return run(node, inputs, outputs);
}

/* Concrete if every element turned out to be a number, and NULL if none is known. */
static Tensor *settle_symbols(Ir *ir, const Tensor *symbols, int dtype) {
    const Sym *items = symbols->data;
    int64_t known = 0, numbers = 0;
    Tensor *concrete = tensor_new(ir->space.scratch, dtype, symbols->rank, symbols->dims);
    for (int64_t i = 0; i < symbols->count; i++) {
        known += items[i].value != NULL;
        numbers += sym_to_element(items[i], concrete, i);
    }
    if (numbers == symbols->count)
        return tensor_keep(ir->space, concrete);
    return known ? tensor_keep(ir->space, symbols) : NULL;
}

static void track_symbols(Node *node) {
    const OpRule *rule = rule_of(node);
    if (!dtype_is_arithmetic(node->outputs[0]->type.dtype))
        return;
    Tensor **outputs = allocate_outputs(node, true);
    if (!outputs)
        return;
    if (rule->propagate)
        rule->propagate(node, outputs[0]);
    else if (!move_symbols(node, outputs))
        return;
    for (int i = 0; i < node->output_count; i++)
        node->outputs[i]->known =
            settle_symbols(node_ir(node), outputs[i], node->outputs[i]->type.dtype);
}

void track_elements(Node *node) {
    const OpRule *rule = rule_of(node);
    for (int i = 0; i < node->output_count; i++)
        if (!node->outputs[i] || !is_small(node->outputs[i]))
            return;
    /* These look further than at their inputs' elements. */
    bool any_known = node->op == OP_Shape || node->op == OP_Size || node->op == OP_SequenceLength ||
                     ((node->op == OP_Floor || node->op == OP_Cast) &&
                      value_made_by(node_input(node, 0), OP_Mul));
    bool all_known = true;
    for (int i = 0; i < node->input_count; i++) {
        const Value *input = node_input(node, i);
        const Tensor *elements = value_elements(input);
        any_known |= elements != NULL;
        all_known &= !input || (elements && elements->dtype != DT_SYMBOLIC);
    }
    if (!any_known || !node->output_count)
        return;
    if (all_known && can_evaluate(rule)) {
        Tensor **results = evaluate_node(node);
        for (int i = 0; results && i < node->output_count; i++)
            node->outputs[i]->known = tensor_keep(node_ir(node)->space, results[i]);
    } else if (rule->propagate || (rule->flags & (RULE_MOVES | RULE_RESHAPES))) {
        track_symbols(node);
    }
}
