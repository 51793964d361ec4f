/* Gives the system back the memory of a busy spell, which malloc would keep for ever. */
#pragma once

/* Says that something large may have been freed. The heap is trimmed once that stops happening. */
void heap_trim_soon(void);
