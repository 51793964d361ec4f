#include "supervisor/base/counts.h"

struct counts counts;
