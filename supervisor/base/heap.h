/* Returns freed memory to the system, since malloc would keep it for ever. */
#pragma once

/* Says that something large may have been freed. The heap is trimmed once that stops happening. */
void heap_trim_soon(void);
