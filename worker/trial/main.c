/*
 * Tries a sandbox in full, so that the supervisor learns what this machine allows: some forbid
 * user namespaces, and some only a mount in one. Reads an encoded launch on standard input, and
 * writes "ok" or the cause of the failure on standard output.
 */
#include <string.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/file.h"
#include "common/log.h"
#include "worker/sandbox/sandbox.h"

int
main(void)
{
	struct buf message = {0}, verdict = {0};
	struct launch launch;
	struct policy policy;

	if (!file_read_fd(STDIN_FILENO, LAUNCH_MAX_BYTES, &message) ||
	    !launch_decode(message.data, message.len, &launch, &policy))
		fatal("this program is run by the supervisor");
	if (sandbox_enter(&launch, &policy, &(struct strlist){0}, NULL, &verdict) == ERROR_NONE)
		buf_add_string(&verdict, "ok");
	_exit(fd_write_all(STDOUT_FILENO, verdict.data, verdict.len) ? 0 : 1);
}
