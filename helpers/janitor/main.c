/* A program, and not a fork, so that a late janitor does not pin a busy supervisor's memory. */
#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/file.h"
#include "common/log.h"
#include "common/spawn.h"
#include "common/strlist.h"
#include "protocol/janitor.h"

/* After a supervisor is killed, its cells may go on writing for a moment. */
#define LAST_ATTEMPTS 20
#define ATTEMPT_INTERVAL_MS 100

static bool
remove_tree(const char *path)
{
	if (path[0] != '/')
		return true;
	return (ends_with(path, JANITOR_CONTENTS) ? file_empty_tree(path)
	                                          : file_remove_tree(path)) ||
	       errno == ENOENT;
}

/* ENOENT is no proof: it may be about a part that another janitor has just removed. */
static bool
remove_scratch(const char *path)
{
	return remove_tree(path) && access(path, F_OK) < 0;
}

int
main(int argc, char **argv)
{
	char path[PATH_MAX + 1];
	struct stat input;
	ssize_t len;

	if (argc > 2 || fstat(STDIN_FILENO, &input) < 0 || !S_ISSOCK(input.st_mode))
		fatal("this program is for the supervisor's own use");
	/* A service manager sends SIGTERM to all at once, and there is still work to do then. */
	if (signal(SIGTERM, SIG_IGN) == SIG_ERR || signal(SIGPIPE, SIG_IGN) == SIG_ERR ||
	    !spawn_raise_file_limit())
		fatal("cannot set up the process: %m");
	while ((len = TEMP_FAILURE_RETRY(read(STDIN_FILENO, path, PATH_MAX))) > 0) {
		path[len] = '\0';
		if (!remove_tree(path))
			log_warning("cannot remove %s: %m", path);
		if (write(STDIN_FILENO, "", 1) < 0)
			break;
	}
	for (int attempt = 1; argc == 2 && !remove_scratch(argv[1]); attempt++)
		if (attempt == LAST_ATTEMPTS || poll(NULL, 0, ATTEMPT_INTERVAL_MS) < 0)
			fatal("cannot remove %s: %m", argv[1]);
	return 0;
}
