/* The processes that cells have left running. A cell that started none pays one system call. */
#pragma once

#include "common/buf.h"

/*
 * Call when a cell ends, saying whether it reaped a child, which may have left orphans. Appends a
 * sentence about those that are new, if any, and the worker's children as int32_t pids.
 */
void leftovers_find(bool reaped, struct buf *warning, struct buf *children);

bool leftovers_has_children(void);

/* In a copy, which has none of them. */
void leftovers_forget(void);
