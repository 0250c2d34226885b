/* One step back over an ordinary operator. */
#include "analysis/trace_internal.h"

/* Operands that are together simpler than this cannot have passed the limit on expressions. */
enum { LEAST_COMPLEXITY = 16, MAX_NAMED_SOURCES = 4 };

static bool is_positive_number(Trait trait) {
    return dim_is_constant(trait_size(trait)) && dim_at_least(trait_size(trait), 1);
}

static bool is_numeric_axis(Trait trait) {
    return trait.aspect == ASPECT_AXIS && dim_is_constant(trait_size(trait));
}

static bool is_symbolic(Trait trait) {
    return trait_size(trait) && !dim_is_constant(trait_size(trait));
}

static bool is_unknown(Trait trait) {
    return trait.aspect == ASPECT_ELEMENT && is_unknown_element(trait.value, trait.index);
}

/* Numbers */

static bool follow_broadcast(Tracer *tracer, const Node *node, Trait trait) {
    if (trait.aspect != ASPECT_AXIS || !node_has_flag(node, RULE_ELEMENTWISE))
        return false;
    int from_end = trait.index - trait.value->type.rank;
    for (int i = 0; i < node->input_count; i++)
        if (in_dim(node, i, from_end) == trait_size(trait)) {
            follow(tracer,
                   (Trait){node_input(node, i), ASPECT_AXIS, in_rank(node, i) + from_end, NULL});
            return true;
        }
    return false;
}

/* Of two sizes that must be equal, neither matters alone. */
static bool follow_equal_axes(Tracer *tracer, const Node *node, Trait trait) {
    Operands axes = operands_where(node, is_numeric_axis), equal = {0};
    for (size_t i = 0; i < axes.count; i++)
        if (trait_size(axes.items[i].trait) == trait_size(trait))
            VEC_PUSH(tracer->ir->space.scratch, equal, axes.items[i]);
    Dim result = size_with_probes(tracer, trait, equal.items, equal.count);
    for (size_t i = 0; i < equal.count; i++)
        if (dim_mentions(result, probe_symbol(tracer, i))) {
            follow(tracer, equal.items[i].trait);
            return true;
        }
    return false;
}

/* The probes do not reach into sequences, whose operators leave most axes in their place. */
static bool follow_items(Tracer *tracer, const Node *node, Trait trait) {
    if (trait.aspect != ASPECT_AXIS || !(trait.value->type.element || in_type(node, 0)->element))
        return false;
    for (int i = 0; i < node->input_count; i++) {
        Trait there = {node_input(node, i), ASPECT_AXIS, trait.index, NULL};
        if (there.value && item_type(there.value)->rank == item_type(trait.value)->rank &&
            trait_size(there) == trait_size(trait)) {
            follow(tracer, there);
            return true;
        }
    }
    return false;
}

static const char *list_sources(Arena *arena, Traits sources) {
    Text text = {.arena = arena};
    for (size_t i = 0; i < sources.count && i < MAX_NAMED_SOURCES; i++)
        TEXT_FORMAT(&text, "%s%s (%s)", i ? ", " : "", dim_text(trait_size(sources.items[i])),
                    trait_text(arena, sources.items[i]));
    text_add(&text, sources.count > MAX_NAMED_SOURCES ? " and more" : "");
    return text_string(&text);
}

static void step_over_number(Tracer *tracer, const Node *node, Trait trait) {
    if (follow_broadcast(tracer, node, trait) || follow_items(tracer, node, trait))
        return;
    /* A kernel or a constant operand counts as the source only where nothing else is one. */
    Traits computed = {0}, stored = {0};
    Operands numbers = operands_where(node, is_positive_number);
    for (size_t i = 0; i < numbers.count && i < MAX_PROBED_OPERANDS; i++) {
        Trait source = numbers.items[i].trait;
        Traits *list = source.value->constant ? &stored : &computed;
        if (dim_mentions(size_with_probes(tracer, trait, &numbers.items[i], 1),
                         probe_symbol(tracer, 0)))
            VEC_PUSH(tracer->ir->space.scratch, *list, source);
    }
    Traits sources = computed.count ? computed : stored;
    if (sources.count == 1)
        follow(tracer, sources.items[0]);
    else if (sources.count)
        conclude(tracer, CAUSE_COMPUTED, node, list_sources(tracer->ir->arena, sources));
    else if (!follow_equal_axes(tracer, node, trait))
        conclude(tracer, size_with_probes(tracer, trait, NULL, 0) ? CAUSE_OPERATOR : CAUSE_DECLARED,
                 node, NULL);
}

/* What is unknown */

/* What the operator counts at run time, or NULL. */
static const char *counted_by(const Node *node) {
    static const char *const counts[OP_COUNT] = {
        [OP_NonZero] = "how many elements are not zero",
        [OP_Compress] = "how many entries the condition selects",
        [OP_Unique] = "how many distinct elements there are",
        [OP_NonMaxSuppression] = "how many boxes are kept",
        [OP_StringNormalizer] = "how many words are kept",
        [OP_StringSplit] = "how many parts the longest string has",
        [OP_ImageDecoder] = "how large the encoded image is"};
    return counts[node->op];
}

static bool follow_unranked_inputs(Tracer *tracer, const Node *node) {
    bool found = false;
    for (int i = 0; i < node->input_count; i++) {
        const Value *input = node_input(node, i);
        if (input && !item_type(input)->dims) {
            follow(tracer, (Trait){input, ASPECT_RANK, -1, NULL});
            found = true;
        }
    }
    return found;
}

/* Follows the unknown elements that would have decided the size. */
static bool follow_decisive_elements(Tracer *tracer, const Node *node, Trait trait) {
    Operands unknown = operands_where(node, is_unknown);
    Dim result =
        unknown.count ? size_with_probes(tracer, trait, unknown.items, unknown.count) : NULL;
    bool found = false;
    for (size_t i = 0; result && i < unknown.count; i++)
        if (dim_mentions(result, probe_symbol(tracer, i))) {
            follow(tracer, unknown.items[i].trait);
            found = true;
        }
    return found;
}

static bool has_unknown_elements(const Value *value) {
    int count = tracked_count(value);
    for (int i = 0; i < count; i++)
        if (is_unknown_element(value, i))
            return true;
    return count < 0 && !value->constant;
}

/* Whether the input is a list of sizes, axes, steps or scales, rather than data. */
static bool is_shape_operand(const Node *node, int index) {
    const Type *type = in_type(node, index);
    if (!type_has_rank(type, 0) && !type_has_rank(type, 1))
        return false;
    if (node->op == OP_Range || node->op == OP_ConstantOfShape)
        return true;
    bool takes_floats =
        node->op == OP_Resize || node->op == OP_Upsample || (node->op == OP_OneHot && index == 1);
    return index && (!type->dtype || dtype_is_integer(type->dtype) || takes_floats);
}

static bool follow_unknown_operands(Tracer *tracer, const Node *node, Trait trait) {
    bool found = false;
    for (int i = 0; i < node->input_count; i++) {
        const Value *input = node_input(node, i);
        if (!input || !has_unknown_elements(input) ||
            (trait.aspect != ASPECT_ELEMENT && !is_shape_operand(node, i)))
            continue;
        bool needs_length = trait.aspect == ASPECT_RANK && type_count(&input->type) < 0;
        if (!needs_length)
            follow(tracer, (Trait){input, ASPECT_ELEMENT, -1, NULL});
        else if (dim_is_resolved(in_dim(node, i, 0)))
            conclude(tracer, CAUSE_DYNAMIC_RANK, node, value_label(input));
        else
            follow(tracer, (Trait){input, ASPECT_AXIS, 0, NULL});
        found = true;
    }
    return found;
}

static bool computes_with_floats(const Node *node, Trait trait) {
    if (trait.aspect != ASPECT_ELEMENT && node->op != OP_Range)
        return node->op == OP_Resize || node->op == OP_Upsample;
    return dtype_is_float(trait.value->type.dtype) || dtype_is_float(in_type(node, 0)->dtype);
}

static bool passed_the_limit(Tracer *tracer, const Node *node, Trait trait) {
    Operands symbolic = operands_where(node, is_symbolic);
    int64_t complexity = 0;
    for (size_t i = 0; i < symbolic.count; i++)
        complexity += dim_complexity(trait_size(symbolic.items[i].trait));
    return complexity >= LEAST_COMPLEXITY &&
           size_with_probes(tracer, trait, symbolic.items, symbolic.count);
}

/* Every operand is known, so the loss is the operator's own. */
static void blame_operator(Tracer *tracer, const Node *node, Trait trait) {
    Dim entry = node->op == OP_Reshape && trait.aspect == ASPECT_AXIS
                    ? trait_size((Trait){node_input(node, 1), ASPECT_ELEMENT, trait.index, NULL})
                    : NULL;
    if (entry && !dim_is_constant(entry) && !dim_at_least(entry, 0))
        conclude(tracer, CAUSE_MAYBE_NEGATIVE, node, NULL);
    else if (node->op == OP_Squeeze && trait.aspect != ASPECT_ELEMENT)
        conclude(tracer, CAUSE_SQUEEZE, node, type_text(tracer->ir->arena, in_type(node, 0)));
    else if (computes_with_floats(node, trait))
        conclude(tracer, CAUSE_FLOAT, node, NULL);
    else
        conclude(tracer, passed_the_limit(tracer, node, trait) ? CAUSE_TOO_COMPLEX : CAUSE_INEXACT,
                 node, NULL);
}

static bool blame_sequence(Tracer *tracer, const Node *node, Trait trait) {
    const Value *sequence = in_type(node, 0)->element ? node_input(node, 0) : trait.value;
    if (!sequence->type.element)
        return false;
    conclude(tracer, CAUSE_SEQUENCE, node, value_label(sequence));
    /* The body that made the items may be what lost their size. */
    Trait there = {sequence, ASPECT_AXIS, trait.index, NULL};
    if (value_made_by(sequence, OP_SequenceMap) && trait.aspect == ASPECT_AXIS &&
        type_has_rank(item_type(sequence), item_type(trait.value)->rank) &&
        !dim_is_resolved(trait_size(there)))
        follow(tracer, there);
    return true;
}

static void step_over_loss(Tracer *tracer, const Node *node, Trait trait) {
    bool is_rank_of_input = node->op == OP_NonZero && trait.index == 0;
    if (trait.aspect == ASPECT_AXIS && counted_by(node) && !is_rank_of_input)
        conclude(tracer, CAUSE_DATA_DEPENDENT, node, counted_by(node));
    else if (trait.aspect == ASPECT_ELEMENT && node_has_flag(node, RULE_RANDOM))
        conclude(tracer, CAUSE_COMPUTED_DATA, node, NULL);
    else if (!follow_decisive_elements(tracer, node, trait) &&
             !follow_unranked_inputs(tracer, node) && !blame_sequence(tracer, node, trait) &&
             !follow_unknown_operands(tracer, node, trait))
        blame_operator(tracer, node, trait);
}

/* Element types */

static void step_over_dtype(Tracer *tracer, const Node *node, Trait trait) {
    const Formal *output =
        node->schema ? schema_output(node->schema, output_index(trait.value)) : NULL;
    int dtype = item_type(trait.value)->dtype;
    for (int i = 0; i < node->input_count; i++) {
        const Value *input = node_input(node, i);
        if (!input || item_type(input)->dtype != dtype)
            continue;
        if (!dtype || !output || schema_input(node->schema, i)->variable == output->variable) {
            follow(tracer, (Trait){input, ASPECT_DTYPE, -1, NULL});
            return;
        }
    }
    conclude(tracer, dtype ? CAUSE_OPERATOR : CAUSE_INEXACT, node, NULL);
}

void step_over_operator(Tracer *tracer, const Node *node, Trait trait) {
    if (trait.aspect == ASPECT_DTYPE)
        step_over_dtype(tracer, node, trait);
    else if (dim_is_constant(trait_size(trait)))
        step_over_number(tracer, node, trait);
    else if (follow_leaf(tracer, node, trait))
        return;
    else if (dim_is_resolved(trait.leaf))
        conclude(tracer, CAUSE_DECLARED, node, NULL);
    else
        step_over_loss(tracer, node, trait);
}
