/* Dimensions as Python expressions. Equal text must mean equal size, so no name is used twice. */
#include "ir/dim_internal.h"

static bool is_word_character(char c) {
    return c == '_' || (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

static bool is_reserved_word(const char *name) {
    static const char *const words[] = {
        "False", "None",     "True",   "and",      "as",     "assert", "async",  "await",
        "break", "class",    "def",    "del",      "elif",   "else",   "except", "finally",
        "for",   "from",     "global", "if",       "import", "in",     "is",     "lambda",
        "max",   "min",      "not",    "nonlocal", "or",     "pass",   "raise",  "return",
        "try",   "continue", "while",  "with",     "yield"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strcmp(words[i], name) == 0)
            return true;
    return false;
}

static char *as_identifier(Arena *arena, const char *name) {
    bool needs_prefix = (*name >= '0' && *name <= '9') || is_reserved_word(name);
    char *identifier = arena_format(arena, "%s%s", needs_prefix ? "_" : "", name);
    for (char *c = identifier; *c; c++)
        if (!is_word_character(*c))
            *c = '_';
    return identifier;
}

static const char *identifier_of(DimPool *pool, Atom *atom) {
    if (atom->identifier)
        return atom->identifier;
    const char *stem = atom->alias ? as_identifier(pool->arena, atom->alias) : NULL;
    const char *name = stem;
    if (!stem || !same_string(stem, atom->name))
        for (unsigned tries = 2; !name || map_get(&pool->identifiers, name); tries++)
            name = stem ? arena_format(pool->arena, "%s_%u", stem, tries)
                        : arena_format(pool->arena, "unk__%u", pool->fresh_names++);
    dim_reserve_name(pool, name);
    return atom->identifier = name;
}

static void print_expr(Text *text, Dim dim);

static void print_operand(Text *text, Dim dim, bool may_be_product) {
    const Atom *atom = dim_atom(dim);
    bool is_product = dim->count == 1 && !dim->constant && dim->terms[0].coefficient > 0;
    bool is_word = atom && atom->kind != ATOM_DIV && atom->kind != ATOM_BROADCAST;
    bool bare = !dim->count || is_word || (may_be_product && is_product);
    text_add(text, bare ? "" : "(");
    print_expr(text, dim);
    text_add(text, bare ? "" : ")");
}

static void print_call(Text *text, const char *opening, const Atom *atom) {
    text_add(text, opening);
    for (int i = 0; i < atom->count; i++) {
        text_add(text, i ? ", " : "");
        print_expr(text, atom->operands[i]);
    }
    text_add(text, ")");
}

static void print_atom(Text *text, DimPool *pool, Atom *atom, bool alone) {
    switch (atom->kind) {
    case ATOM_INPUT:
    case ATOM_FRESH:
        text_add(text, identifier_of(pool, atom));
        break;
    case ATOM_DIV:
        text_add(text, alone ? "" : "(");
        print_operand(text, atom->operands[0], true);
        text_add(text, " // ");
        print_operand(text, atom->operands[1], false);
        text_add(text, alone ? "" : ")");
        break;
    case ATOM_MIN:
        print_call(text, "min(", atom);
        break;
    case ATOM_MAX:
        print_call(text, "max(", atom);
        break;
    case ATOM_BROADCAST:
        print_call(text, "max(", atom);
        print_call(text, " * min(1, ", atom);
        break;
    }
}

static void print_term(Text *text, DimPool *pool, Term term, bool first) {
    bool negative = term.coefficient < 0;
    int64_t magnitude = negative ? -term.coefficient : term.coefficient;
    if (first)
        text_add(text, negative ? "-" : "");
    else
        text_add(text, negative ? " - " : " + ");
    if (magnitude != 1 || !term.monomial)
        text_add_int(text, magnitude);
    for (int i = 0; term.monomial && i < term.monomial->degree; i++) {
        bool alone = magnitude == 1 && term.monomial->degree == 1 && !(first && negative);
        text_add(text, i || magnitude != 1 ? " * " : "");
        print_atom(text, pool, term.monomial->atoms[i], alone);
    }
}

static void print_expr(Text *text, Dim dim) {
    if (!dim->count) {
        text_add_int(text, dim->constant);
        return;
    }
    for (int i = 0; i < dim->count; i++)
        print_term(text, dim->pool, dim->terms[i], i == 0);
    if (dim->constant)
        print_term(text, dim->pool, (Term){dim->constant, NULL}, false);
}

const char *dim_text(Dim dim) {
    if (!dim)
        return "?";
    if (dim->text)
        return dim->text;
    const Atom *atom = dim_atom(dim);
    if (atom && atom->name)
        return atom->name;
    Text text = {.arena = dim->pool->arena};
    print_expr(&text, dim);
    const char *result = text.data;
    /* An input dimension may be called "h + 1" without being that. */
    while (dim_find_symbol(dim->pool, result))
        result = arena_format(text.arena, "(%s)", result);
    return ((Expr *)dim)->text = result;
}
