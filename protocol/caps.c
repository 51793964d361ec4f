#include "protocol/caps.h"

/* stdout, stderr, and the result or the traceback */
#define TEXTS_PER_FRAME 3

/* Everything else in a frame, result_data included. */
#define FRAME_ALLOWANCE 2000000

size_t
max_frame_bytes(size_t max_output)
{
	return MAX_BYTES_PER_CHAR * TEXTS_PER_FRAME * max_output + FRAME_ALLOWANCE;
}
