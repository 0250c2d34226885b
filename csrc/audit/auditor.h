/* What the files of the audit share.
 *
 * Each test stands beside its mend. A first walk only looks. If it meets a flaw that it may mend, a
 * second walk goes over a copy of the message, and there `mends` lets it edit in place.
 */
#pragma once

#include "audit/audit.h"
#include "ir/attr.h"

typedef struct Callee Callee;

/* The opset imports of the model or of one function. */
typedef struct Imports {
    size_t *count;
    Pb__OperatorSet ***items;
    Map by_domain; /* "ai.onnx" is under "" */
    Map missing;
    VEC(struct MissingImport *) missing_order;
} Imports;

typedef struct Auditor {
    Audit *audit;
    Pb__Model *model;
    TensorSpace space;
    MendFilter filter;
    const void *user;
    bool owns_model, wants_mend;
    size_t unlisted; /* flaws past MAX_FLAWS */
    Flaw gravest_unlisted;
    int newest_dtype; /* the element type that needs the highest IR version, and a value of it */
    const char *newest_dtype_user;
    Imports model_imports;
    Imports *imports;     /* those that hold where the walk is */
    Map function_imports; /* for each domain, the first import of it by any function */
    Map callees;
    VEC(Callee *) callee_order;
    Pb__Function *function; /* that the walk is in, or NULL */
    Map formals;            /* its attributes, each with its default or the function itself */
    bool is_dormant;        /* nothing calls that function, so no runtime minds its flaws */
    Graph blank;            /* for stand-in nodes */
} Auditor;

/* The names that a graph or function defines. */
typedef struct Scope {
    const struct Scope *outer;
    Map definitions;
    size_t step; /* 0 among the inputs and initializers, then the node's position from 1 */
} Scope;

typedef struct Verdict {
    const char *code;
    onnxfix_severity severity;
    bool is_fixable;
} Verdict;

#define AN_ERROR(code) ((Verdict){code, ONNXFIX_ERROR, false})
#define A_WARNING(code) ((Verdict){code, ONNXFIX_WARNING, false})
#define FIXABLE_IF(condition, verdict) ((Verdict){(verdict).code, (verdict).severity, condition})
#define FIXABLE(verdict) FIXABLE_IF(true, verdict)

/* Records a flaw of `node`, which may be NULL. */
void flaw(Auditor *auditor, Verdict verdict, const Pb__Node *node, const char *format, ...)
    PRINTF_LIKE(4, 5);
/* Whether the caller is to make this change now. */
bool mends(Auditor *auditor, const char *code, const char *change);
void note_misfit(Auditor *auditor, const Pb__Node *node);
/* Byte for byte. Large tensors are never read, so they differ. */
bool same_message(Auditor *auditor, const ProtobufCMessage *a, const ProtobufCMessage *b);

static inline const char *or_empty(const char *text) {
    return text ? text : "";
}

/* Files `item` under `name`, and returns what was there before, or NULL. */
static inline void *replace_namesake(Auditor *auditor, Map *map, const char *name, void *item) {
    void **slot = map_slot(auditor->space.scratch, map, or_empty(name)), *earlier = *slot;
    *slot = item;
    return earlier;
}

/* Removes the NULL items from a repeated field. */
#define DROP_NULLS(items, count)                                                                   \
    do {                                                                                           \
        size_t kept_ = 0;                                                                          \
        for (size_t i_ = 0; i_ < (count); i_++)                                                    \
            if ((items)[i_] && kept_++ != i_)                                                      \
                (items)[kept_ - 1] = (items)[i_];                                                  \
        if (kept_ != (count))                                                                      \
            (count) = kept_;                                                                       \
    } while (0)

void audit_header(Auditor *auditor);
void audit_texts(Auditor *auditor);
/* These note what IR version the value's type needs, and `audit_needed_version` reports it. */
void audit_dtype(Auditor *auditor, int dtype, const char *name);
void audit_declarations(Auditor *auditor, Pb__ValueInfo *const *infos, size_t count);
void audit_needed_version(Auditor *auditor);
/* Reads the list of imports, and makes it the one that holds. */
void open_imports(Auditor *auditor, Imports *imports, size_t *count, Pb__OperatorSet ***items);
/* The version of the node's domain, or 0 if it has none. */
int64_t version_for_node(Auditor *auditor, const Pb__Node *node);
/* Reports the domains that nodes needed and did not find. */
void close_imports(Auditor *auditor);

/* `role` names the attribute that holds a subgraph; it and `outer` are NULL for the main graph. */
void audit_graph(Auditor *auditor, Pb__Graph *graph, const Scope *outer, const Pb__Node *owner,
                 const char *role);
void audit_function_body(Auditor *auditor);
void audit_node(Auditor *auditor, Pb__Node *node, const Scope *scope);
/* The names and defaults of the attributes of the function that the walk is in. */
void audit_formals(Auditor *auditor);
/* Returns whether all are well formed. */
bool audit_attributes(Auditor *auditor, Pb__Node *node, const Scope *scope);
/* The operator's signature at that version of its domain, or NULL. */
const Schema *signature_at(const Pb__Node *node, int64_t version);
/* How the node breaks the signature, or NULL. */
const char *signature_problem(Auditor *auditor, const Pb__Node *node, const Schema *schema,
                              int64_t version);

/* Where a tensor is, for messages: "the initializer" and its name. */
typedef struct Holder {
    const Pb__Node *node;
    const char *kind, *name;
} Holder;

/* `is_imported`: the graph holds it, so unreadable-tensor tests its size. Returns whether it is
 * sound, as far as was tested. */
bool audit_tensor(Auditor *auditor, Pb__Tensor *tensor, Holder holder, bool is_imported);
void audit_sparse_tensor(Auditor *auditor, const Pb__SparseTensor *sparse, Holder holder);

void index_functions(Auditor *auditor);
bool is_call(Auditor *auditor, const Pb__Node *node);
void audit_functions(Auditor *auditor);
