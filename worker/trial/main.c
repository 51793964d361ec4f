/*
 * Tries a sandbox in full, so that the supervisor learns what this machine allows: some forbid
 * user namespaces, and some only a mount in one. Reads an encoded launch on standard input, and
 * writes "ok" or the cause of the failure on standard output. With the argument "remedy", it
 * writes instead what would make the namespaces sandbox work.
 */
#include <string.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/file.h"
#include "common/log.h"
#include "worker/sandbox/sandbox.h"
#include "worker/trial/remedy.h"

int
main(int argc, char **argv)
{
	struct buf message = {0}, result = {0};
	struct launch launch;
	struct policy policy;

	if (argc == 2 && strcmp(argv[1], "remedy") == 0)
		remedy_find(&result);
	else if (!file_read_fd(STDIN_FILENO, LAUNCH_MAX_BYTES, &message) ||
	         !launch_decode(message.data, message.len, &launch, &policy))
		fatal("this program is run by the supervisor");
	else if (sandbox_enter(&launch, &policy, &(struct strlist){0}, -1, -1, &result) ==
	         ERROR_NONE)
		buf_add_string(&result, "ok");
	_exit(fd_write_all(STDOUT_FILENO, result.data, result.len) ? 0 : 1);
}
