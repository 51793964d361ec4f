/* What has happened since the supervisor started, for `status`. */
#pragma once

#include <stdint.h>

struct counts {
	int64_t cells;
	int64_t timeouts;
	int64_t crashes;
	int64_t replaced_frames;
};

extern struct counts counts;
