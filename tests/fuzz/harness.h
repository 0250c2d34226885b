/* An input of the fuzzer is an ordinary model. Entries of its metadata say what to do with it,
 * besides the check, fix and round trip that every model gets. */
#pragma once

#define KEY_OPTION "option"       /* a setting of onnxfix_fix */
#define KEY_REHEARSE "rehearse"   /* check with the settings too, which tries the target's cures */
#define KEY_FILE "file"           /* load from and save to a file; the value is the layout */
#define KEY_INFO "info"           /* count the costs, and find the ranges of the inputs */
#define KEY_EXPLAIN "explain"     /* the name of a value */
#define KEY_CUT_INPUT "cut.input" /* likewise */
#define KEY_CUT_OUTPUT "cut.output" /* likewise */
#define KEY_RETYPE "retype"         /* "int32 name" */

/* The file next to the model, for external data. */
#define DATA_FILE "data"
enum { DATA_FILE_BYTES = 4096 };
