/* A parsed condition. */
#pragma once

#include "targets/condition.h"

typedef enum Operator {
    LITERAL,
    ATTRIBUTE,
    HAS_ATTRIBUTE,
    NTH_INPUT,
    NTH_OUTPUT,
    ALL_INPUTS,
    ALL_OUTPUTS,
    OPSET,
    CHIP,
    CALL,
    MAKE_LIST,
    INDEX,
    PART,
    OR,
    AND,
    NOT,
    IN,
    EQUAL,
    UNEQUAL,
    LESS,
    AT_MOST,
    GREATER,
    AT_LEAST,
    PLUS,
    MINUS,
    TIMES,
    OVER,
    MODULO
} Operator;

struct Condition {
    Operator operator;
    Datum literal; /* also an attribute's name, or an operand's index */
    const Fact *fact;
    VEC(const Condition *) parts;
};
