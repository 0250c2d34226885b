/* Bounds on what a file can make us do. docs/limits.md explains each. */
#pragma once

enum {
    MAX_MESSAGE_DEPTH = 200, /* a subgraph takes three levels */
    MAX_CALL_DEPTH = 32,
    MAX_FUNCTION_NODES = 2000000, /* over all calls, so that nested calls cannot explode */
    BASE_FUNCTION_NODES = 200000, /* what any file gets of those, however few calls it has */
    FUNCTION_NODES_PER_NODE = 64,
    MAX_RANK = 64,
    MAX_EXPRESSION_SIZE = 200,
    MAX_DIMENSION_TEXT = 8192,
    MAX_TRACKED_ELEMENTS = 128, /* values of this size are followed through shape arithmetic */
    MAX_SEQUENCE_ITEMS = 4096,
    MAX_FOLD_BYTES = 64 << 20, /* of one operand or result */
    MAX_FOLD_STEPS = 1 << 28,
    /* One operation's budgets: a base, and shares for each byte of the weights and of the graph. */
    BASE_WORK = 2000000000,
    WORK_PER_WEIGHT_BYTE = 256,
    WORK_PER_GRAPH_BYTE = 128,
    BASE_MEMORY = 512000000,
    MEMORY_PER_WEIGHT_BYTE = 16,
    MEMORY_PER_GRAPH_BYTE = 64,
    MAX_RESIDENT_BYTES = 24 << 20, /* computed weights past this wait in a temporary file */
    MAX_OPEN_FILES = 64,
    MAX_FLAWS = 1000, /* findings on the structure that are listed one by one */
    MAX_SWEEPS = 100,
    MAX_CONDITION_TERMS = 1000,
    MAX_CONDITION_ITEMS = 1 << 16, /* a condition knows the elements of a constant of this size */
    MAX_FIXED_SEARCH = 64,         /* nodes, to show that a value needs no input */
    MAX_CURE_ROUNDS = 3,
    MAX_CURE_DEPTH = 5,      /* cures for the parts of cures */
    MAX_CURE_FAILURES = 256, /* before a node is given up */
    MAX_UNROLLED_NODES = 20000,
    MAX_BRANCH_PROBE = 2000, /* nodes, to show that one branch of an If leads to a failure */
    MIN_BLOB_BYTES = 1024    /* smaller tensors are read with the graph */
};
