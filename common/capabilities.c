#include "common/capabilities.h"

#include <errno.h>
#include <sys/capability.h>

/* Must come first, since dropping from the bounding set needs a capability. */
static bool
drop_bounding_set(void)
{
	for (cap_value_t which = 0; which < cap_max_bits(); which++)
		if (cap_drop_bound(which) < 0)
			return which == 0 && errno == EPERM;
	return true;
}

bool
capabilities_drop(void)
{
	static cap_t none;

	return (none || (none = cap_init())) && drop_bounding_set() && cap_set_proc(none) == 0;
}
