/* library FILE: does one operation on the library in FILE. */
#include <signal.h>
#include <stdio.h>

#include "common/fd.h"
#include "common/log.h"
#include "helpers/library/ops.h"

/* clang-format off */

static const struct oneshot_op ops[] = {
	{"add", op_add, FIELDS(NEEDS("files", ARRAY))},
	{"remove", op_remove, FIELDS(NEEDS("documents", ARRAY))},
	{"list", op_list, FIELDS(NEEDS("filter", STRING), {"after", JSON_STRING, .is_optional = true})},
	{"search", op_search,
	 FIELDS(NEEDS("filter", STRING), NEEDS("limit", NUMBER),
	        {"query", JSON_STRING, .may_hold_nul = true})},
};
/* clang-format on */

int
main(int argc, char **argv)
{
	if (argc != 2 || argv[1][0] != '/') {
		fputs("usage: library /FILE <REQUEST\n", stderr);
		return 2;
	}
	if (!fd_ensure_standard() || signal(SIGXFSZ, SIG_IGN) == SIG_ERR)
		fatal("cannot start: %m");

	struct library library = {.path = argv[1]};
	int status = oneshot_serve(ops, COUNT_OF(ops), &library);

	database_close(&library.db);
	return status;
}
