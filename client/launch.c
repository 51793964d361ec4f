#include "client/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdnoreturn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/console.h"
#include "client/interpreter.h"
#include "common/alloc.h"
#include "common/fd.h"
#include "common/file.h"
#include "common/log.h"
#include "common/path.h"
#include "common/spawn.h"
#include "protocol/errors.h"

#define LOG_EXCERPT_BYTES ((off_t)4096)

/* Past this size, the per-user supervisor's log is rotated. One old log is kept. */
#define MAX_LOG_BYTES ((off_t)(8 * MIB))

static void
add_flag(struct strlist *argv, const char *flag, const char *value)
{
	if (!value)
		return;
	strlist_add(argv, flag);
	strlist_add(argv, value);
}

static void
read_log(int log, off_t start, struct buf *out)
{
	off_t end = lseek(log, 0, SEEK_END);
	char text[LOG_EXCERPT_BYTES];
	ssize_t got = pread(log, text, sizeof(text), MAX(start, end - LOG_EXCERPT_BYTES));

	if (got > 0)
		buf_add(out, text, got);
}

bool
launch_report_log(const char *failure, int log, off_t start)
{
	struct buf message = {0};

	buf_printf(&message, "%s\n", failure);
	read_log(log, start, &message);
	complain_at_length(buf_string(&message));
	buf_free(&message);
	return false;
}

void
launch_report_undeleted(int log)
{
	struct strlist lines = {0};
	struct buf text = {0};

	if (lseek(log, 0, SEEK_SET) < 0 || !file_read_fd(log, MAX_LOG_BYTES, &text))
		notify("cannot read the supervisor's log: %m");
	strlist_split(&lines, buf_string(&text), text.len, '\n');
	for (size_t i = 0; i < lines.count; i++)
		if (strstr(lines.items[i], LEFT_BEHIND))
			notify("%s", lines.items[i]);
	strlist_free(&lines);
	buf_free(&text);
}

bool
launch_private(const struct options *options, const char *python,
               struct private_supervisor *started)
{
	int ends[2] = {-1, -1}, log = memfd_create("supervisor.log", MFD_CLOEXEC);
	struct strlist argv = {0};
	pid_t pid = -1;

	strlist_adopt(&argv, path_in_prefix("bin/supervisor"));
	strlist_add(&argv, "--stdio");
	add_flag(&argv, "--python", python);
	add_flag(&argv, "--sandbox", options->flags[FLAG_SANDBOX]);
	/*
	 * Only one supervisor at a time can own a home. A guest supervisor reads the home's
	 * configuration and library, and hides the home from cells.
	 */
	add_flag(&argv, "--home", options->flags[FLAG_HOME]);
	if (options->flags[FLAG_HOME])
		strlist_add(&argv, "--guest");

	if (log >= 0 && socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0)
		pid = spawn(&(struct spawn){.argv = argv.items,
		                            .fds = (int[]){ends[1], ends[1], log},
		                            .fd_count = 3,
		                            .orphan_signal = SIGTERM});
	if (pid < 0) {
		complain("cannot start %s: %m", argv.items[0]);
		fd_close(&ends[0]);
		fd_close(&log);
	}
	*started = (struct private_supervisor){pid, ends[0], log};
	fd_close(&ends[1]);
	strlist_free(&argv);
	return pid > 0;
}

/*
 * Runs in a child, whose exit detaches the supervisor. The supervisor serves every folder and
 * environment, so it takes on neither of the caller's.
 */
static noreturn void
start_detached(const struct options *options, const struct places *places, int log, int ready)
{
	struct strlist argv = {0};

	strlist_adopt(&argv, path_in_prefix("bin/supervisor"));
	strlist_add(&argv, "--listen");
	add_flag(&argv, "--home", options->flags[FLAG_HOME] ? places->state : NULL);
	add_flag(&argv, "--sandbox", options->flags[FLAG_SANDBOX]);
	add_flag(&argv, "--exit-idle", PER_USER_IDLE_SECONDS);
	add_flag(&argv, "--ready-fd", "3");

	struct spawn how = {.argv = argv.items, .fds = (int[]){-1, -1, log, ready}, .fd_count = 4};
	if (!interpreter_deactivate() || chdir("/") < 0 || spawn(&how) < 0)
		fatal("cannot start %s: %m", argv.items[0]);
	_exit(0);
}

static int
open_log(const struct places *places)
{
	char *old_log = xasprintf("%s.old", places->log);
	struct stat status;

	if (stat(places->log, &status) == 0 && status.st_size > MAX_LOG_BYTES &&
	    rename(places->log, old_log) < 0)
		notify("cannot set %s aside: %m", places->log);
	free(old_log);
	if (!file_make_folders(places->state, 0700))
		return -1;
	return open(places->log, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
}

static bool
log_mentions(int log, off_t start, const char *words)
{
	struct buf text = {0};

	read_log(log, start, &text);
	bool found = strstr(buf_string(&text), words);
	buf_free(&text);
	return found;
}

static bool
has_whole_line(int log, off_t start)
{
	struct buf text = {0};

	read_log(log, start, &text);
	bool is_whole = ends_with(buf_string(&text), "\n");
	buf_free(&text);
	return is_whole;
}

/* If the log may have lost a failure's cause, sets *is_silent (unless NULL) and reports nothing. */
static bool
await_start(pid_t starter, int ready, int log, off_t log_start, bool *is_silent)
{
	int status;
	char newline;

	if (TEMP_FAILURE_RETRY(waitpid(starter, &status, 0)) < 0)
		return complain("cannot wait for a process: %m");
	if (status != 0)
		return false; /* The child has reported the cause. */

	if (TEMP_FAILURE_RETRY(read(ready, &newline, 1)) == 1 ||
	    log_mentions(log, log_start, "already running"))
		return true;
	if (is_silent && (*is_silent = !has_whole_line(log, log_start)))
		return false;
	return launch_report_log("the supervisor did not start", log, log_start);
}

static bool
launch_with_log(const struct options *options, const struct places *places, int log,
                bool *is_silent)
{
	int ready[2] = {-1, -1};
	off_t log_start = lseek(log, 0, SEEK_END);
	pid_t starter = log_start >= 0 && pipe2(ready, O_CLOEXEC) == 0 ? fork() : -1;

	if (starter == 0)
		start_detached(options, places, log, ready[1]);
	fd_close(&ready[1]);
	bool ok = starter > 0 ? await_start(starter, ready[0], log, log_start, is_silent)
	                      : complain("cannot start a supervisor: %m");
	fd_close(&ready[0]);
	return ok;
}

bool
launch_per_user(const struct options *options, const struct places *places)
{
	int log = open_log(places);
	bool is_silent = log < 0;

	if (log < 0 && !file_is_disk_full(errno))
		return complain("cannot open %s: %m", places->log);
	bool ok = log >= 0 && launch_with_log(options, places, log, &is_silent);

	fd_close(&log);
	if (!is_silent)
		return ok;
	/* A full disk must neither keep the supervisor from starting, nor hide why it does not. */
	if ((log = memfd_create("supervisor.log", MFD_CLOEXEC)) < 0)
		return complain("cannot make a log for the supervisor: %m");
	if ((ok = launch_with_log(options, places, log, NULL)))
		notify("there is no room for %s, so this supervisor's log is not kept",
		       places->log);
	fd_close(&log);
	return ok;
}
