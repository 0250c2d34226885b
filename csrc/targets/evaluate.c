/* What a condition says of a node. Whatever rests on something unknown is unknown. */
#include <math.h>

#include "targets/expression.h"

static const Datum unknown;

Datum datum_size(Dim size) {
    int64_t number;
    return dim_value(size, &number) ? datum_number((double)number) : unknown;
}

Datum datum_truth(Datum datum) {
    if (datum.kind != LIST)
        return datum.kind == NUMBER ? datum_number(datum.number != 0) : unknown;
    Datum result = datum_number(0);
    for (int i = 0; i < datum.count; i++) {
        Datum item = datum_truth(datum.items[i]);
        if (item.kind == UNKNOWN)
            result = unknown;
        else if (item.number != 0)
            return item;
    }
    return result;
}

static Datum word_of(const Subject *subject, ProtobufCBinaryData bytes) {
    return datum_word(arena_substring(subject->ir->space.scratch, bytes.data, bytes.len));
}

static Datum list_attribute(const Subject *subject, Attr attr) {
    size_t count = attr->type == ATTR_INTS     ? attr->n_ints
                   : attr->type == ATTR_FLOATS ? attr->n_floats
                                               : attr->n_strings;
    if (count > MAX_CONDITION_ITEMS)
        return unknown;
    Datum *items = new_items(subject, (int)count);
    for (size_t i = 0; i < count; i++)
        items[i] = attr->type == ATTR_INTS     ? datum_number((double)attr->ints[i])
                   : attr->type == ATTR_FLOATS ? datum_number((double)attr->floats[i])
                                               : word_of(subject, attr->strings[i]);
    return datum_list(items, (int)count);
}

static Datum attribute(const Subject *subject, const char *name) {
    const Node *node = subject->node;
    Attr attr = node ? node_attr(node, name) : NULL;
    if (!attr) {
        const AttrSchema *schema = node && node->schema ? schema_attr(node->schema, name) : NULL;
        if (!schema || !schema->has_default)
            return unknown;
        return schema->type == ATTR_STRING ? datum_word(schema->string)
                                           : datum_number(schema->number);
    }
    switch (attr->type) {
    case ATTR_INT:
        return datum_number((double)node_int(node, name, 0));
    case ATTR_FLOAT:
        return datum_number(node_float(node, name, 0));
    case ATTR_STRING:
        return datum_word(node_string(node, name, ""));
    case ATTR_INTS:
    case ATTR_FLOATS:
    case ATTR_STRINGS:
        return list_attribute(subject, attr);
    default:
        return unknown;
    }
}

static Datum operand(const Subject *subject, bool is_input, int index) {
    const Node *node = subject->node;
    const Value *value = is_input && !index ? subject->value : NULL;
    if (node)
        value = is_input ? node_input(node, index) : node_output(node, index);
    return (Datum){.kind = OPERAND, .operand = value};
}

static Datum operands(const Subject *subject, bool are_inputs) {
    const Node *node = subject->node;
    int most = !node ? 1 : are_inputs ? node->input_count : node->output_count, count = 0;
    Datum *items = new_items(subject, most);
    for (int i = 0; i < most; i++) {
        items[count] = operand(subject, are_inputs, i);
        count += items[count].operand != NULL;
    }
    return datum_list(items, count);
}

static Datum call(const Subject *subject, const Fact *fact, Datum argument) {
    if (fact->kind == OF_NODE)
        return subject->node && !subject->node->fault ? fact->find(subject, unknown) : unknown;
    if (fact->kind == OF_LIST) {
        if (argument.kind == UNKNOWN || argument.kind == LIST)
            return argument.kind == LIST ? fact->find(subject, argument) : unknown;
        Datum *only = new_items(subject, 1);
        *only = argument;
        return fact->find(subject, datum_list(only, 1));
    }
    if (argument.kind != LIST)
        return fact->kind == OF_ITEM || argument.operand ? fact->find(subject, argument) : unknown;
    Datum *items = new_items(subject, argument.count);
    for (int i = 0; i < argument.count; i++)
        items[i] = call(subject, fact, argument.items[i]);
    return datum_list(items, argument.count);
}

static double calculate(Operator operator, double a, double b) {
    switch (operator) {
    case EQUAL:
        return a == b;
    case UNEQUAL:
        return a != b;
    case LESS:
        return a < b;
    case AT_MOST:
        return a <= b;
    case GREATER:
        return a > b;
    case AT_LEAST:
        return a >= b;
    case PLUS:
        return a + b;
    case MINUS:
        return a - b;
    case TIMES:
        return a * b;
    case OVER:
        return a / b;
    default:
        return a - floor(a / b) * b;
    }
}

static Datum combine(const Subject *subject, Operator operator, Datum a, Datum b) {
    /* `in` takes its right side whole. */
    bool maps_a = a.kind == LIST, maps_b = b.kind == LIST && operator != IN;
    if (maps_a || maps_b) {
        int count = maps_a ? a.count : b.count;
        if (maps_b && b.count != count)
            return unknown;
        Datum *items = new_items(subject, count);
        for (int i = 0; i < count; i++)
            items[i] = combine(subject, operator, maps_a ? a.items[i] : a, maps_b ? b.items[i] : b);
        return datum_list(items, count);
    }
    if (operator == IN && b.kind == LIST)
        return datum_truth(combine(subject, EQUAL, a, b));
    if (a.kind == WORD && b.kind == WORD && operator == IN)
        return datum_number(strstr(b.word, a.word) != NULL);
    if (a.kind == WORD && b.kind == WORD && (operator == EQUAL || operator == UNEQUAL))
        return datum_number(same_string(a.word, b.word) == (operator == EQUAL));
    if (a.kind != NUMBER || b.kind != NUMBER || operator == IN)
        return unknown;
    return datum_number(calculate(operator, a.number, b.number));
}

/* Counted from the front, and clamped to just outside the list. */
static int position(double index, int count) {
    return (int)fmin(fmax(index < 0 ? index + count : index, -1), count);
}

static Datum subscript(Operator operator, Datum list, Datum start, Datum end) {
    if (list.kind != LIST || start.kind != NUMBER || end.kind != NUMBER)
        return unknown;
    int first = position(start.number, list.count), last = position(end.number, list.count);
    if (operator == INDEX)
        return first >= 0 && first < list.count ? list.items[first] : unknown;
    first = (int)max_int(first, 0);
    return first < last ? datum_list(list.items + first, last - first) : datum_list(NULL, 0);
}

static Datum evaluate(const Condition *condition, const Subject *subject);

static Datum part(const Condition *condition, size_t index, const Subject *subject) {
    return evaluate(condition->parts.items[index], subject);
}

/* One side that is `decisive` settles it, even if the other is unknown. */
static Datum connect(const Condition *condition, const Subject *subject, double decisive) {
    Datum left = datum_truth(part(condition, 0, subject));
    if (left.kind == NUMBER && left.number == decisive)
        return left;
    Datum right = datum_truth(part(condition, 1, subject));
    return left.kind == NUMBER || (right.kind == NUMBER && right.number == decisive) ? right : left;
}

static Datum make_list(const Condition *condition, const Subject *subject) {
    Datum *items = new_items(subject, (int)condition->parts.count);
    for (size_t i = 0; i < condition->parts.count; i++)
        items[i] = part(condition, i, subject);
    return datum_list(items, (int)condition->parts.count);
}

static Datum evaluate(const Condition *condition, const Subject *subject) {
    Operator operator = condition->operator;
    const Node *node = subject->node;
    size_t parts = condition->parts.count;
    switch (operator) {
    case LITERAL:
        return condition->literal;
    case ATTRIBUTE:
        return attribute(subject, condition->literal.word);
    case HAS_ATTRIBUTE:
        return datum_number(node && node_attr(node, condition->literal.word));
    case NTH_INPUT:
    case NTH_OUTPUT:
        return operand(subject, operator == NTH_INPUT, (int)condition->literal.number);
    case ALL_INPUTS:
    case ALL_OUTPUTS:
        return operands(subject, operator == ALL_INPUTS);
    case OPSET:
        return datum_number(node && node->schema ? node->opset : subject->ir->opset);
    case CHIP:
        return subject->chip ? datum_word(subject->chip) : unknown;
    case CALL:
        return call(subject, condition->fact, parts ? part(condition, 0, subject) : unknown);
    case MAKE_LIST:
        return make_list(condition, subject);
    case INDEX:
    case PART:
        return subscript(operator, part(condition, 0, subject), part(condition, 1, subject),
                         parts > 2 ? part(condition, 2, subject) : datum_number(HUGE_VAL));
    case OR:
    case AND:
        return connect(condition, subject, operator == OR);
    case NOT:
        return combine(subject, EQUAL, part(condition, 0, subject), datum_number(0));
    default:
        return combine(subject, operator, part(condition, 0, subject), part(condition, 1, subject));
    }
}

bool condition_holds(const Condition *condition, const Subject *subject) {
    return datum_truth(evaluate(condition, subject)).number != 0;
}
