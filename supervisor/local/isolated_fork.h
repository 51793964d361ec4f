/* The `fork` request with `isolate`: the tracker copies the files, and then the kernel is copied.
 */
#pragma once

#include "supervisor/local/task.h"

task_starter isolated_fork_start;
