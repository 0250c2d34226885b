#include "cures/cures.h"

const Cure merges[] = {
    {0},
};
