/* The requests `changes` and `merge`, which wait for the tracker. */
#pragma once

#include "supervisor/local/task.h"

task_starter changes_start, merge_start;
