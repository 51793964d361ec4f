/* store DIR: does one operation on the sessions and instances that are kept in DIR. */
#include <signal.h>
#include <sodium.h>
#include <stdio.h>
#include <sys/stat.h>

#include "common/alloc.h"
#include "common/fd.h"
#include "common/log.h"
#include "common/path.h"
#include "helpers/store/ops.h"
#include "helpers/store/store.h"

/* clang-format off */

#define SESSION NEEDS("session", STRING)
#define CHECKPOINT SESSION, NEEDS("checkpoint", STRING)
#define HISTORY {"history", JSON_STRING, .may_hold_nul = true}
#define WORKSPACE TAKES("folder", STRING), TAKES("protected", OBJECT)
#define RECORD NEEDS("options", OBJECT), TAKES("temporary", BOOL), TAKES("epoch", NUMBER), \
	TAKES("generation", NUMBER)

static const struct oneshot_op ops[] = {
	{"start", op_start, FIELDS(TAKES("reap", BOOL), TAKES("live", ARRAY))},
	{"checkpoint", op_checkpoint,
	 FIELDS(SESSION, RECORD, WORKSPACE, HISTORY, TAKES("parent", STRING))},
	{"list", op_list, FIELDS(SESSION)},
	{"verify", op_verify, FIELDS(CHECKPOINT)},
	{"restore", op_restore, FIELDS(CHECKPOINT, WORKSPACE)},
	{"resume", op_resume, FIELDS(SESSION, WORKSPACE)},
	{"fork", op_fork, FIELDS(CHECKPOINT, NEEDS("name", STRING), RECORD)},
	{"drop", op_drop, FIELDS(CHECKPOINT)},
	{"delete", op_delete, FIELDS(SESSION)},
	{"instance_put", op_instance_put,
	 FIELDS(NEEDS("key", STRING), NEEDS("provider", STRING), NEEDS("sandbox_id", STRING),
	        NEEDS("thread_id", STRING), TAKES("snapshot_id", STRING), TAKES("run_id", STRING))},
	{"instance_get", op_instance_get, FIELDS(NEEDS("key", STRING))},
	{"instance_delete", op_instance_delete, FIELDS(NEEDS("key", STRING))},
};
/* clang-format on */

int
main(int argc, char **argv)
{
	if (argc != 2 || argv[1][0] == '-' || argv[1][0] == '\0') {
		fputs("usage: store DIR <REQUEST\n", stderr);
		return 2;
	}
	/* SIGIO is for a lease that is broken, and SIGXFSZ for a write that fails anyway. */
	if (!fd_ensure_standard() || signal(SIGIO, SIG_IGN) == SIG_ERR ||
	    signal(SIGXFSZ, SIG_IGN) == SIG_ERR || sodium_init() < 0)
		fatal("cannot start: %m");
	umask(077);

	struct store store = {.folder = path_absolute(NULL, argv[1])};
	int status = oneshot_serve(ops, COUNT_OF(ops), &store);

	store_close(&store);
	return status;
}
