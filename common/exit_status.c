#include "common/exit_status.h"

#include <string.h>
#include <sys/wait.h>

#include "common/alloc.h"

int
exit_status_code(int status)
{
	return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

char *
exit_status_describe(int status)
{
	if (!WIFSIGNALED(status))
		return xasprintf("exited with status %d", WEXITSTATUS(status));

	int signal = WTERMSIG(status);
	const char *name = sigabbrev_np(signal);
	if (!name)
		return xasprintf("was killed by signal %d", signal);
	return xasprintf("was killed by SIG%s (%s)", name, sigdescr_np(signal));
}
