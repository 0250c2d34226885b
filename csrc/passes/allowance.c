/* How much constant folding may add to a file. */
#include <inttypes.h>

#include "passes/passes.h"

static const char ALLOWANCE_KEY[] = "onnxfix.folding_allowance";
enum { SMALLEST_ALLOWANCE = 1000000 };

static Pb__Entry *recorded_allowance(const Pb__Model *model) {
    for (size_t i = 0; i < model->n_metadata_props; i++)
        if (same_string(model->metadata_props[i]->key, ALLOWANCE_KEY))
            return model->metadata_props[i];
    return NULL;
}

void open_allowance(Ir *ir, uint64_t file_bytes) {
    const Pb__Entry *entry = recorded_allowance(ir->proto);
    int64_t left;
    /* A little less than the limit, since names and value_info take room too. */
    ir->room = max_int((int64_t)(file_bytes / 20), SMALLEST_ALLOWANCE) / 100 * 95;
    if (entry &&
        parse_count(arena_substring(ir->arena, entry->value.data, entry->value.len), &left))
        ir->room = min_int(ir->room, left);
    ir->full_room = ir->room;
    /* Each attempt at a fix starts afresh, and there is at most one for each opset. */
    ir->arena->trap->work = 0;
}

bool afford(Ir *ir, int64_t growth) {
    if (growth > ir->room) {
        ir->room_ran_out |= growth / 2 <= ir->full_room;
        return false;
    }
    ir->room -= growth;
    return true;
}

void close_allowance(Ir *ir, Pb__Model *model) {
    const Pb__Entry *old = recorded_allowance(model);
    if (!ir->room_ran_out || (old && !ir->edits))
        return;
    Pb__Entry *entry = NEW(ir->arena, Pb__Entry);
    pb__entry__init(entry);
    char *left = arena_format(ir->arena, "%" PRId64, ir->room);
    entry->key = (char *)ALLOWANCE_KEY;
    entry->has_value = true;
    entry->value = (ProtobufCBinaryData){strlen(left), (uint8_t *)left};
    Pb__Entry **entries = NEW_ARRAY(ir->arena, Pb__Entry *, model->n_metadata_props + 1);
    size_t count = 0;
    for (size_t i = 0; i < model->n_metadata_props; i++)
        if (model->metadata_props[i] != old)
            entries[count++] = model->metadata_props[i];
    entries[count++] = entry;
    model->metadata_props = entries;
    model->n_metadata_props = count;
}

int64_t bytes_freed(const Node *user, int index) {
    const Value *value = node_input(user, index);
    /* Of several uses by one node, the first in the list gets the credit. */
    if (!value || !value->constant || value->uses != &user->inputs[index] ||
        (!value->is_new && !value->producer && may_be_named_elsewhere(value->graph)))
        return 0;
    FOR_USES (use, value)
        if (use->node != user)
            return 0;
    return tensor_stored_bytes(value->constant);
}
