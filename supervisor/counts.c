#include "supervisor/counts.h"

struct counts counts;
