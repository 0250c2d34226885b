#include "cures/cures.h"

const Cure openvino_forms_cures[] = {
    {0},
};
