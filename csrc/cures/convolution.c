#include "cures/cures.h"

const Cure convolution_cures[] = {
    {0},
};
