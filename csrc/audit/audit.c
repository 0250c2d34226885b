/* The two walks, and the record of what they find. */
#include <stdarg.h>
#include <stdio.h>

#include "audit/auditor.h"
#include "base/limits.h"
#include "io/wire.h"

void flaw(Auditor *auditor, Verdict verdict, const Pb__Node *node, const char *format, ...) {
    Flaw found = {.code = verdict.code,
                  .severity = auditor->is_dormant ? ONNXFIX_WARNING : verdict.severity,
                  .is_fixable = verdict.is_fixable,
                  .node = node};
    if (auditor->audit->flaws.count == MAX_FLAWS) {
        if (!auditor->unlisted++ || found.severity == ONNXFIX_ERROR)
            auditor->gravest_unlisted = (Flaw){.code = found.code, .severity = found.severity};
        return;
    }
    char cause[1024];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    Arena *arena = auditor->space.arena;
    found.message = auditor->function ? arena_format(arena, "in the function '%.200s', %s",
                                                     or_empty(auditor->function->name), cause)
                                      : arena_string(arena, cause);
    VEC_PUSH(arena, auditor->audit->flaws, found);
}

bool mends(Auditor *auditor, const char *code, const char *change) {
    if (!auditor->filter || !auditor->filter(code, auditor->user))
        return false;
    auditor->wants_mend = true;
    if (auditor->owns_model)
        VEC_PUSH(auditor->space.arena, auditor->audit->mends, change);
    return auditor->owns_model;
}

void note_misfit(Auditor *auditor, const Pb__Node *node) {
    table_add_address(auditor->space.arena, &auditor->audit->misfits, node);
}

bool audit_found_misfit(const Audit *audit, const Pb__Node *node) {
    return table_has_address(&audit->misfits, node);
}

int64_t audit_version_of(const Audit *audit, const char *domain) {
    const Pb__OperatorSet *import =
        map_get(&audit->imports, is_standard_domain(domain) ? "" : domain);
    return import ? import->version : 0;
}

bool same_message(Auditor *auditor, const ProtobufCMessage *a, const ProtobufCMessage *b) {
    /* Otherwise one large message with many small namesakes would take quadratic time. */
    if (auditor->unlisted)
        return false;
    size_t size = protobuf_c_message_get_packed_size(a);
    if (size != protobuf_c_message_get_packed_size(b))
        return false;
    uint8_t *bytes = arena_alloc(auditor->space.scratch, 2, size + 1);
    protobuf_c_message_pack(a, bytes);
    protobuf_c_message_pack(b, bytes + size);
    return memcmp(bytes, bytes + size, size) == 0;
}

Node *node_stand_in(Arena *arena, Graph *graph, const Pb__Node *proto) {
    Node *node = NEW(arena, Node);
    *node = (Node){.graph = graph,
                   .proto = proto,
                   .origin = proto,
                   .inputs = NEW_ARRAY(arena, Use, proto->n_input),
                   .outputs = NEW_ARRAY(arena, Value *, proto->n_output),
                   .attrs = (Attr *)proto->attribute,
                   .input_count = (int)proto->n_input,
                   .output_count = (int)proto->n_output,
                   .attr_count = (int)proto->n_attribute};
    Value *operand = NEW(arena, Value);
    operand->name = "";
    for (size_t i = 0; i < proto->n_input; i++)
        node->inputs[i].value = is_blank(proto->input[i]) ? NULL : operand;
    for (size_t i = proto->n_output; i-- > 0;)
        if (!is_blank(proto->output[i])) {
            node->outputs[i] = operand;
            operand->name = proto->output[i];
        }
    return node;
}

/* Returns whether there is something to mend. */
static bool walk(Auditor auditor) {
    Ir blank = {.arena = auditor.space.scratch, .space = auditor.space};
    Pb__Model *model = auditor.model;
    auditor.blank.ir = &blank;
    *auditor.audit = (Audit){.model = model};
    open_imports(&auditor, &auditor.model_imports, &model->n_opset_import, &model->opset_import);
    audit_header(&auditor);
    index_functions(&auditor);
    audit_graph(&auditor, model->graph, NULL, NULL, NULL);
    close_imports(&auditor);
    audit_functions(&auditor);
    audit_needed_version(&auditor);
    audit_texts(&auditor);
    auditor.audit->imports = auditor.model_imports.by_domain;
    if (auditor.unlisted) {
        auditor.gravest_unlisted.message =
            arena_format(auditor.space.arena, "%zu more flaws of the structure are not listed",
                         auditor.unlisted);
        VEC_PUSH(auditor.space.arena, auditor.audit->flaws, auditor.gravest_unlisted);
    }
    arena_reset(auditor.space.scratch);
    return auditor.wants_mend;
}

Audit *audit_model(TensorSpace space, const Pb__Model *model, MendFilter filter, const void *user) {
    Auditor auditor = {.audit = NEW(space.arena, Audit),
                       .model = (Pb__Model *)model,
                       .space = space,
                       .filter = filter,
                       .user = user};
    if (walk(auditor)) {
        auditor.model = skeleton_unpack(space.arena, skeleton_pack(space.scratch, model));
        auditor.owns_model = true;
        if (auditor.model)
            walk(auditor);
    }
    return auditor.audit;
}
