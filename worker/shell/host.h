/* The builtin `host NAME [JSON]`, which calls a host function or, as `host tool`, a tool. */
#pragma once

#include "worker/shell/bash.h"

extern struct builtin host_struct;
