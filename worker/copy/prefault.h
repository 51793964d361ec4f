/*
 * After a fork, the source's first write to each page is a fault and a copy. Every cell writes some
 * hundreds of the same pages, which are the interpreter's own, so an idle source takes those faults
 * ahead. Call both functions while no other thread runs. A failure costs only speed.
 */
#pragma once

/* Before the fork: chooses pages from those that have been written since the last fork. */
void prefault_choose(void);

/* After the fork, in the source. No page's contents change. */
void prefault_apply(void);
