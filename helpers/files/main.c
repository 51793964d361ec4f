/* files: does one step of a file tool. See ops.h. */
#include <signal.h>
#include <stdio.h>

#include "common/fd.h"
#include "common/log.h"
#include "helpers/files/ops.h"

/* clang-format off */

#define PLACE NEEDS("root", STRING), NEEDS("path", STRING), TAKES("unconfined", BOOL)
#define TEXT(name) {name, JSON_STRING, .may_hold_nul = true}

static const struct oneshot_op ops[] = {
	{"resolve", op_resolve,
	 FIELDS(PLACE, TAKES("alias", STRING), NEEDS("hidden", ARRAY), NEEDS("read_only", ARRAY),
	        TAKES("workspace", STRING), NEEDS("writes", BOOL), TAKES("system", BOOL),
	        TAKES("copied", STRING))},
	{"resolve_private", op_resolve_private,
	 FIELDS(PLACE, NEEDS("alias", STRING), NEEDS("mounts", ARRAY))},
	{"read_file", op_read_file,
	 FIELDS(PLACE, TAKES("encoding", STRING), TAKES("offset", NUMBER), TAKES("length", NUMBER),
	        NEEDS("max_bytes", NUMBER))},
	{"list_dir", op_list_dir, FIELDS(PLACE, NEEDS("max_bytes", NUMBER))},
	{"write_file", op_write_file,
	 FIELDS(PLACE, TEXT("content"), TAKES("encoding", STRING), TAKES("append", BOOL),
	        TAKES("executable", BOOL), TAKES("needs_top", BOOL))},
	{"edit_file", op_edit_file, FIELDS(PLACE, TEXT("old"), TEXT("new"))},
	{"make_dir", op_make_dir, FIELDS(PLACE)},
};
/* clang-format on */

int
main(int argc, char **argv UNUSED)
{
	if (argc != 1) {
		fputs("usage: files <REQUEST\n", stderr);
		return 2;
	}
	if (!fd_ensure_standard() || signal(SIGXFSZ, SIG_IGN) == SIG_ERR)
		fatal("cannot start: %m");
	return oneshot_serve(ops, COUNT_OF(ops), NULL);
}
