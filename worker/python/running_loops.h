/*
 * Before Python 3.12, asyncio notes the pid beside each thread's running loop, and in another
 * process says that no loop is running. In a copy those threads go on, and so do their loops.
 */
#pragma once

/* In a copy that has threads, before the interpreter's lock is let go. */
void running_loops_adopt(void);
