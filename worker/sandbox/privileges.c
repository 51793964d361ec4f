#include "worker/sandbox/privileges.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* First, since it takes a capability. With none to start with, no_new_privs does its work. */
static bool
drop_bounding_set(cap_t held)
{
	cap_flag_value_t may;

	if (cap_get_flag(held, CAP_SETPCAP, CAP_EFFECTIVE, &may) < 0)
		return false;
	for (cap_value_t which = 0; may == CAP_SET && which < cap_max_bits(); which++)
		if (cap_drop_bound(which) < 0)
			return false;
	return true;
}

bool
privileges_drop(struct buf *why)
{
	cap_t held = cap_get_proc();
	bool ok = (held && drop_bounding_set(held) && cap_clear(held) == 0 &&
	           cap_set_proc(held) == 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0) ||
	          fail(why, "cannot drop privileges: %m");

	cap_free(held);
	return ok;
}

bool
privileges_filter(struct buf *program, struct buf *why)
{
	struct sock_fprog filter = {program->len / sizeof(struct sock_filter),
	                            (struct sock_filter *)(void *)program->data};

	if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter) < 0)
		return fail(why, "cannot install the seccomp filter: %m");
	explicit_bzero(program->data, program->len);
	return true;
}
