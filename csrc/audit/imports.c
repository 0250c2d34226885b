/* Opset imports: those that are malformed, and those that nodes need and do not find. */
#include <inttypes.h>

#include "audit/auditor.h"

typedef struct MissingImport {
    const char *domain;
    const Pb__Node *first_user;
    uint64_t misfits; /* a bit for each version at which some node breaks its signature */
} MissingImport;

static const char *key_of(const char *domain) {
    return is_standard_domain(domain) ? "" : domain;
}

static const char *name_of(const char *domain) {
    return is_standard_domain(domain) ? "ai.onnx" : domain;
}

static bool is_sound(const Pb__OperatorSet *import) {
    return import->version <= INT32_MAX &&
           import->version >= (newest_version_of(import->domain) ? 1 : 0);
}

static void audit_import(Auditor *auditor, Pb__OperatorSet *import, Pb__OperatorSet *earlier) {
    const char *name = name_of(import->domain);
    if (import->version > INT32_MAX || import->version < 0)
        flaw(auditor, AN_ERROR(INVALID_MODEL), NULL,
             "'%s' is imported at version %" PRId64 ", which is out of range", name,
             import->version);
    int newest = newest_version_of(import->domain);
    if (newest && import->version > newest && import->version <= INT32_MAX)
        flaw(auditor, A_WARNING(INVALID_MODEL), NULL,
             "'%s' is imported at version %" PRId64 ", and the newest that onnxfix knows is %d",
             name, import->version, newest);
    /* Runtimes take the last one, so that is certain to be what the model has been run with. */
    if (earlier && earlier->version != import->version) {
        flaw(auditor, FIXABLE(A_WARNING(INVALID_MODEL)), NULL,
             "'%s' is imported twice, at versions %" PRId64 " and %" PRId64, name, earlier->version,
             import->version);
    }
    if (auditor->function && same_string(import->domain, "ai.onnx")) {
        flaw(auditor, FIXABLE(A_WARNING(INVALID_FUNCTION)), NULL,
             "the standard domain is imported as 'ai.onnx', and not by the empty name");
        if (mends(auditor, INVALID_FUNCTION, "respell-domain"))
            import->domain = "";
    }
}

void open_imports(Auditor *auditor, Imports *imports, size_t *count, Pb__OperatorSet ***items) {
    *imports = (Imports){.count = count, .items = items};
    auditor->imports = imports;
    for (size_t i = 0; i < *count; i++) {
        Pb__OperatorSet *import = (*items)[i];
        void **slot = map_slot(auditor->space.arena, &imports->by_domain, key_of(import->domain));
        audit_import(auditor, import, *slot);
        *slot = import;
    }
    for (size_t i = 0; i < *count; i++) {
        const Pb__OperatorSet *last = map_get(&imports->by_domain, key_of((*items)[i]->domain));
        if (last->version != (*items)[i]->version &&
            mends(auditor, INVALID_MODEL, "remove-repeated-entry"))
            (*items)[i] = NULL;
    }
    DROP_NULLS(*items, *count);
}

int64_t version_for_node(Auditor *auditor, const Pb__Node *node) {
    Imports *imports = auditor->imports;
    const char *domain = key_of(node->domain);
    const Pb__OperatorSet *import = map_get(&imports->by_domain, domain);
    if (import && is_sound(import))
        return import->version;
    /* Before IR version 3 brought imports, there was only opset 1. */
    if (!*domain && !auditor->function && !*imports->count && auditor->model->ir_version < 3)
        return 1;
    Arena *scratch = auditor->space.scratch;
    void **slot = map_slot(scratch, &imports->missing, domain);
    if (!*slot) {
        *slot = COPY_ARRAY(scratch, MissingImport, &((MissingImport){domain, node, 0}), 1);
        VEC_PUSH(scratch, imports->missing_order, *slot);
    }
    MissingImport *missing = *slot;
    for (int version = 1; *domain && version <= newest_version_of(domain); version++) {
        const Schema *schema = signature_at(node, version);
        if (!schema || schema->deprecated || signature_problem(auditor, node, schema, version))
            missing->misfits |= UINT64_C(1) << version;
    }
    return 0;
}

/* 0 if nothing settles it. Operators changed their meaning between the standard opsets, and kept
 * their signatures; elsewhere they did not. */
static int64_t version_to_import(const Auditor *auditor, const MissingImport *missing) {
    const Pb__OperatorSet *elsewhere = map_get(&auditor->model_imports.by_domain, missing->domain);
    if (!elsewhere && *missing->domain)
        elsewhere = map_get(&auditor->function_imports, missing->domain);
    if (elsewhere)
        return is_sound(elsewhere) && elsewhere->version > 0 ? elsewhere->version : 0;
    int newest = newest_version_of(missing->domain);
    for (int version = 1; *missing->domain && version <= (newest ? newest : 1); version++)
        if (!(missing->misfits >> version & 1))
            return version;
    return 0;
}

static Pb__OperatorSet *new_import(Auditor *auditor, const char *domain, int64_t version) {
    Pb__OperatorSet import = PB__OPERATOR_SET__INIT;
    import.domain = (char *)domain;
    import.has_version = true;
    import.version = version;
    return COPY_ARRAY(auditor->space.arena, Pb__OperatorSet, &import, 1);
}

void close_imports(Auditor *auditor) {
    Imports *imports = auditor->imports;
    Arena *arena = auditor->space.arena;
    Pb__OperatorSet **longer = NULL;
    for (size_t i = 0; i < imports->missing_order.count; i++) {
        const MissingImport *missing = imports->missing_order.items[i];
        const Pb__OperatorSet *unsound = map_get(&imports->by_domain, missing->domain);
        if (unsound && !unsound->version)
            flaw(auditor, AN_ERROR(MISSING_OPSET), missing->first_user,
                 "its domain '%s' is imported without a version", name_of(missing->domain));
        if (unsound)
            continue;
        int64_t version = version_to_import(auditor, missing);
        flaw(auditor, FIXABLE_IF(version > 0, AN_ERROR(MISSING_OPSET)), missing->first_user,
             "its domain '%s' is not among the opset imports", name_of(missing->domain));
        if (!version || !mends(auditor, MISSING_OPSET, "add-import"))
            continue;
        if (!longer) {
            longer =
                NEW_ARRAY(arena, Pb__OperatorSet *, *imports->count + imports->missing_order.count);
            for (size_t j = 0; j < *imports->count; j++)
                longer[j] = (*imports->items)[j];
            *imports->items = longer;
        }
        Pb__OperatorSet *import = new_import(auditor, missing->domain, version);
        longer[(*imports->count)++] = import;
        *map_slot(arena, &imports->by_domain, missing->domain) = import;
    }
}
