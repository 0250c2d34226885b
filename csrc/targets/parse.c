/* Reading a condition. The grammar is a part of Python's. */
#include "targets/description.h"
#include "targets/expression.h"
#include "targets/words.h"

#define DIGITS "0123456789"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_" DIGITS

typedef struct Parser {
    Arena *arena;
    const char *text, *next, *operators;
    int terms;
} Parser;

_Noreturn static void reject(const Parser *parser, const char *problem) {
    trap_fail(parser->arena->trap, ONNXFIX_BAD_OPTION, "%s at column %d of the condition \"%s\"",
              problem, (int)(parser->next - parser->text) + 1, parser->text);
}

static bool take(Parser *parser, const char *token) {
    parser->next += strspn(parser->next, " \t\r\n");
    const char *rest = after_prefix(parser->next, token);
    if (!rest || (strchr(NAME_CHARACTERS, *token) && *token && strspn(rest, NAME_CHARACTERS)))
        return false;
    parser->next = rest;
    return true;
}

static void expect(Parser *parser, const char *token) {
    if (!take(parser, token))
        reject(parser, arena_format(parser->arena, "'%s' is missing", token));
}

/* Each call and each level of nesting counts, which bounds the recursion here and in evaluation. */
static void count_term(Parser *parser) {
    if (++parser->terms > MAX_CONDITION_TERMS)
        reject(parser, "there are too many terms");
}

static Condition *make(Parser *parser, Operator operator, const Condition *a, const Condition *b) {
    Condition *condition = NEW(parser->arena, Condition);
    count_term(parser);
    condition->operator = operator;
    if (a)
        VEC_PUSH(parser->arena, condition->parts, a);
    if (b)
        VEC_PUSH(parser->arena, condition->parts, b);
    return condition;
}

static Condition *leaf(Parser *parser, Operator operator, Datum literal) {
    Condition *condition = make(parser, operator, NULL, NULL);
    condition->literal = literal;
    return condition;
}

static const Condition *parse_level(Parser *parser, int level);

static const char *read_name(Parser *parser) {
    take(parser, "");
    size_t length = strspn(parser->next, NAME_CHARACTERS);
    if (!length)
        reject(parser, "a name, number, list or quoted word is missing");
    parser->next += length;
    return arena_substring(parser->arena, parser->next - length, length);
}

/* Only a standard operator's attributes are known. */
static bool may_be_attribute(const Parser *parser, const char *name) {
    FOR_WORDS (word, parser->arena, parser->operators) {
        Op op = op_named("", word);
        if (!op_is_standard(op) && !same_string(word, "input") && !same_string(word, "output"))
            return true;
        for (int opset = 1; op_is_standard(op) && opset <= NEWEST_OPSET; opset++)
            if (schema_at(op, opset) && schema_attr(schema_at(op, opset), name))
                return true;
    }
    return false;
}

static const Condition *parse_attribute(Parser *parser, Operator operator, const char *name) {
    if (may_be_attribute(parser, name))
        return leaf(parser, operator, datum_word(name));
    parser->next -= strlen(name);
    reject(parser, arena_format(parser->arena, "'%s' is no operand, type or attribute of %s", name,
                                parser->operators));
}

static const Fact *find_in(const Fact *facts, const char *name) {
    for (; facts && facts->name; facts++)
        if (same_string(facts->name, name))
            return facts;
    return NULL;
}

static const Condition *parse_call(Parser *parser, const char *name) {
    const Fact *fact = find_in(common_facts, name);
    for (size_t i = 0; !fact && runtime_at(i); i++)
        fact = find_in(runtime_at(i)->facts, name);
    if (!fact)
        reject(parser, arena_format(parser->arena, "there is no function '%s'", name));
    Condition *call = make(parser, CALL, fact->kind == OF_NODE ? NULL : parse_level(parser, 0), 0);
    call->fact = fact;
    return call;
}

static const Condition *parse_name(Parser *parser) {
    static const struct {
        const char *name;
        Operator operator;
        int number;
    } names[] = {{"ins", ALL_INPUTS, 0}, {"outs", ALL_OUTPUTS, 0}, {"opset", OPSET, 0},
                 {"chip", CHIP, 0},      {"true", LITERAL, 1},     {"false", LITERAL, 0}};
    const char *name = read_name(parser), *end = parser->next;
    if (take(parser, "(")) {
        const Condition *call = same_string(name, "has")
                                    ? parse_attribute(parser, HAS_ATTRIBUTE, read_name(parser))
                                    : parse_call(parser, name);
        expect(parser, ")");
        return call;
    }
    parser->next = end;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (same_string(name, names[i].name))
            return leaf(parser, names[i].operator, datum_number(names[i].number));
    for (int dtype = 1; dtype < DT_COUNT; dtype++)
        if (same_string(name, dtype_name(dtype)))
            return leaf(parser, LITERAL, datum_word(name));
    int64_t index;
    bool is_input = after_prefix(name, "in") != NULL;
    const char *digits = after_prefix(name, is_input ? "in" : "out");
    if (digits && parse_count(digits, &index) && index <= INT16_MAX)
        return leaf(parser, is_input ? NTH_INPUT : NTH_OUTPUT, datum_number((double)index));
    return parse_attribute(parser, ATTRIBUTE, name);
}

/* By hand, because strtod follows the locale. */
static const Condition *parse_number(Parser *parser) {
    double number = 0, divisor = 1;
    for (bool in_fraction = false;; parser->next++) {
        if (*parser->next == '.' && !in_fraction) {
            in_fraction = true;
        } else if (strspn(parser->next, DIGITS)) {
            number = number * 10 + (*parser->next - '0');
            divisor *= in_fraction ? 10 : 1;
        } else {
            return leaf(parser, LITERAL, datum_number(number / divisor));
        }
    }
}

static const Condition *parse_list(Parser *parser) {
    Condition *list = make(parser, MAKE_LIST, NULL, NULL);
    while (!take(parser, "]")) {
        const Condition *item = parse_level(parser, 0);
        VEC_PUSH(parser->arena, list->parts, item);
        if (!take(parser, ",")) {
            expect(parser, "]");
            break;
        }
    }
    return list;
}

static const Condition *parse_atom(Parser *parser) {
    if (take(parser, "(")) {
        count_term(parser);
        const Condition *inner = parse_level(parser, 0);
        expect(parser, ")");
        return inner;
    }
    if (take(parser, "["))
        return parse_list(parser);
    if (take(parser, "'") || take(parser, "\"")) {
        const char *start = parser->next, *end = strchr(start, start[-1]);
        if (!end)
            reject(parser, "the quote is not closed");
        parser->next = end + 1;
        const char *word = arena_substring(parser->arena, start, (size_t)(end - start));
        return leaf(parser, LITERAL, datum_word(word));
    }
    return strspn(parser->next, DIGITS) ? parse_number(parser) : parse_name(parser);
}

/* What follows "[": `i]`, `i:j]`, `i:]` or `:j]`. */
static const Condition *parse_subscript(Parser *parser, const Condition *list) {
    bool starts_open = take(parser, ":");
    const Condition *start =
        starts_open ? leaf(parser, LITERAL, datum_number(0)) : parse_level(parser, 0);
    bool is_part = starts_open || take(parser, ":");
    Condition *result = make(parser, is_part ? PART : INDEX, list, start);
    if (is_part && take(parser, "]"))
        return result;
    if (is_part) {
        const Condition *end = parse_level(parser, 0);
        VEC_PUSH(parser->arena, result->parts, end);
    }
    expect(parser, "]");
    return result;
}

static const Condition *parse_factor(Parser *parser) {
    count_term(parser);
    if (take(parser, "-")) {
        const Condition *zero = leaf(parser, LITERAL, datum_number(0));
        return make(parser, MINUS, zero, parse_factor(parser));
    }
    const Condition *result = parse_atom(parser);
    while (take(parser, "["))
        result = parse_subscript(parser, result);
    return result;
}

enum { NEGATIONS = 2, COMPARISONS = 3, FACTORS = 6 };

/* A token that starts another comes after it. */
static const struct Infix {
    const char *token;
    Operator operator;
    int level;
} infixes[] = {{"or", OR, 0},      {"and", AND, 1}, {"==", EQUAL, 3},    {"!=", UNEQUAL, 3},
               {"<=", AT_MOST, 3}, {"<", LESS, 3},  {">=", AT_LEAST, 3}, {">", GREATER, 3},
               {"in", IN, 3},      {"not", NOT, 3}, {"+", PLUS, 4},      {"-", MINUS, 4},
               {"*", TIMES, 5},    {"/", OVER, 5},  {"%", MODULO, 5}};

static const struct Infix *take_infix(Parser *parser, int level) {
    for (size_t i = 0; i < COUNT_OF(infixes); i++)
        if (infixes[i].level == level && take(parser, infixes[i].token))
            return &infixes[i];
    return NULL;
}

static const Condition *parse_level(Parser *parser, int level) {
    if (level == FACTORS)
        return parse_factor(parser);
    if (level == NEGATIONS && take(parser, "not")) {
        count_term(parser);
        return make(parser, NOT, parse_level(parser, level), NULL);
    }
    const Condition *left = parse_level(parser, level + 1);
    for (const struct Infix *infix; (infix = take_infix(parser, level));) {
        bool is_not_in = infix->operator == NOT;
        if (is_not_in)
            expect(parser, "in");
        left = make(parser, is_not_in ? IN : infix->operator, left, parse_level(parser, level + 1));
        /* `a < b < c` would not mean what it does in Python, so it is an error. */
        if (level == COMPARISONS)
            return is_not_in ? make(parser, NOT, left, NULL) : left;
    }
    return left;
}

const Condition *parse_condition(Arena *arena, const char *text, const char *operators) {
    Parser parser = {arena, text, text, operators, 0};
    const Condition *condition = parse_level(&parser, 0);
    take(&parser, "");
    if (*parser.next)
        reject(&parser, "there is unexpected text");
    return condition;
}
