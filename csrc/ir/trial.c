#include "ir/trial.h"

void ir_remember(Ir *ir, void *address, size_t size) {
    for (size_t done = 0; ir->open_trials && done < size;) {
        Overwritten entry = {(char *)address + done, size - done, {0}};
        entry.size = entry.size < sizeof entry.bytes ? entry.size : sizeof entry.bytes;
        memcpy(entry.bytes, entry.address, entry.size);
        VEC_PUSH(ir->arena, ir->journal, entry);
        done += entry.size;
    }
}

static void pin_bounds(const Trial *trial, int step) {
    if (trial->previous)
        trial->previous->pins += step;
    trial->end->pins += step;
}

Trial trial_open(Node *node) {
    Ir *ir = node_ir(node);
    Trial trial = {node->graph, node->previous, node->next, ir->journal.count};
    ir->open_trials++;
    pin_bounds(&trial, 1);
    REMEMBER(ir, ir->room);
    REMEMBER(ir, ir->room_ran_out);
    REMEMBER(ir, ir->functions_inlined);
    REMEMBER(ir, *node);
    ir_remember(ir, (void *)node->attrs, (size_t)node->attr_count * sizeof(Attr));
    ir_remember(ir, (void *)node->outputs, (size_t)node->output_count * sizeof(Value *));
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i])
            REMEMBER(ir, *node->outputs[i]);
    return trial;
}

void trial_keep(const Trial *trial) {
    Ir *ir = trial->graph->ir;
    pin_bounds(trial, -1);
    if (--ir->open_trials == 0)
        ir->journal.count = 0;
}

void ir_undo_to(Ir *ir, size_t mark) {
    while (ir->journal.count > mark) {
        const Overwritten *entry = &ir->journal.items[--ir->journal.count];
        memcpy(entry->address, entry->bytes, entry->size);
    }
}

void trial_undo(const Trial *trial) {
    Ir *ir = trial->graph->ir;
    ir_undo_to(ir, trial->mark);
    pin_bounds(trial, -1);
    ir->open_trials--;
}
