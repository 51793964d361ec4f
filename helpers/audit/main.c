/* audit HOME: appends records to that home's audit log, or checks it. */
#include <signal.h>
#include <sodium.h>
#include <stdio.h>
#include <sys/stat.h>

#include "common/alloc.h"
#include "common/fd.h"
#include "common/log.h"
#include "common/path.h"
#include "helpers/audit/audit.h"
#include "protocol/json_write.h"
#include "protocol/oneshot.h"

static enum error_code
op_append(struct oneshot *call)
{
	const struct json *records = json_get(call->request, "records");

	return audit_append(call->context, records ?: json_get(call->request, "record"),
	                    &call->why);
}

static enum error_code
op_check(struct oneshot *call)
{
	bool accepts = json_bool(json_get(call->request, "accept_break"), false);
	bool is_read_only = json_bool(json_get(call->request, "read_only"), false);
	enum check_mode mode = is_read_only ? CHECK_ONLY : accepts ? CHECK_ACCEPT : CHECK_RECOVER;
	struct findings findings;

	if (accepts && is_read_only)
		return oneshot_refuse(call, ERROR_BAD_REQUEST,
		                      "\"accept_break\" does not go with \"read_only\"");

	enum error_code code = audit_check(call->context, mode, &findings, &call->why);

	json_put_integer(&call->reply, "records", findings.records);
	json_put_string(&call->reply, "recovered", findings.recovered);
	json_put_bool(&call->reply, "accepted", findings.accepted);
	free(findings.recovered);
	return code;
}

static const struct oneshot_op ops[] = {
    {"append", op_append, FIELDS(TAKES("record", OBJECT), TAKES("records", ARRAY))},
    {"check", op_check, FIELDS(TAKES("accept_break", BOOL), TAKES("read_only", BOOL))},
};

int
main(int argc, char **argv)
{
	if (argc != 2 || argv[1][0] == '-' || argv[1][0] == '\0') {
		fputs("usage: audit HOME <REQUEST\n", stderr);
		return 2;
	}
	if (!fd_ensure_standard() || signal(SIGXFSZ, SIG_IGN) == SIG_ERR || sodium_init() < 0)
		fatal("cannot start: %m");
	umask(077);

	char *home = path_absolute(NULL, argv[1]);
	int status = oneshot_serve(ops, COUNT_OF(ops), &(struct audit){home, clock_gettime});

	free(home);
	return status;
}
