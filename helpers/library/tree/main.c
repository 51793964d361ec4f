/* library-tree: gives one kernel and its copies their documents. See protocol/documents.h. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/log.h"
#include "helpers/library/tree/copy.h"
#include "helpers/library/tree/mount.h"
#include "helpers/library/tree/source.h"
#include "protocol/documents.h"

#define MAX_MESSAGE_BYTES 1500

/* Takes over `tree`. If the sandbox has gone, so has the mount, which ends this process. */
static void
answer_sandbox(enum error_code code, struct buf *why, int tree)
{
	struct fd_parcel parcel = {{tree}, tree >= 0};
	struct buf message = {0};

	buf_add_char(&message, (char)code);
	buf_add(&message, why->data, MIN(why->len, MAX_MESSAGE_BYTES));
	if (fd_send(TREE_SANDBOX_FD, message.data, message.len, &parcel) < 0 && errno != EPIPE &&
	    errno != ECONNRESET)
		fatal("cannot answer the sandbox: %m");
	fd_parcel_close(&parcel);
	buf_free(&message);
}

int
main(int argc, char **argv)
{
	struct buf why = {0};
	int device = -1, tree = -1;
	char go;

	if (argc != 4 && argc != 6) {
		fputs("usage: library-tree mount|write FOLDER MEGABYTES [LIBRARY FILTER]\n",
		      stderr);
		return 2;
	}
	if (signal(SIGPIPE, SIG_IGN) == SIG_ERR || signal(SIGXFSZ, SIG_IGN) == SIG_ERR ||
	    chdir("/") < 0)
		fatal("cannot start: %m");
	if (argc == 6)
		source_use_library(argv[4], argv[5]);
	if (strcmp(argv[1], "mount") == 0)
		tree = mount_make(&device);
	if (TEMP_FAILURE_RETRY(read(TREE_SANDBOX_FD, &go, 1)) != 1)
		_exit(0);
	if (tree < 0) {
		answer_sandbox(copy_write(argv[2], strtoul(argv[3], NULL, 10), &why), &why, -1);
	} else {
		if (fd_send(TREE_SUPERVISOR_FD, &(char){TREE_MOUNTED}, 1, NULL) < 0)
			fatal("cannot reach the supervisor: %m");
		answer_sandbox(ERROR_NONE, &why, tree);
		mount_serve(device);
	}
	source_close();
	/* The supervisor's exit may kill this process at any moment, so skip the leak checker. */
	_exit(0);
}
