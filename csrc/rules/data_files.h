/* What unreadable-tensor and lfs-pointer share: one finding for each data file that is unusable,
 * however many tensors it holds. */
#pragma once

#include "rules/rules.h"

/* Whether the tensor's data file is to blame for its problem. */
bool lacks_data_file(const Ir *ir, const Pb__Tensor *tensor);
/* Reports either the files that are Git LFS pointers, or the others. */
void report_data_files(Checker *checker, Ir *ir, bool pointers);
