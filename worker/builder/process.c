#include "worker/builder/process.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/landlock.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <termios.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/landlock.h"
#include "common/spawn.h"
#include "protocol/link.h"

/* The keeper holds the terminal open, so that the supervisor goes on reading it. */
#define HELD_TERMINAL_FD (KEEPER_LINK_FD + 1)

struct connections {
	int standard[3]; /* the program's */
	int supervisor;  /* the other end of its input, or -1 */
};

static bool
allow_terminal(int ruleset, int terminal)
{
	const uint64_t access = LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_WRITE_FILE;
	int alias = open("/dev/tty", O_PATH | O_CLOEXEC);
	bool ok = landlock_allow(ruleset, terminal, access) &&
	          (alias < 0 ? errno == ENOENT : landlock_allow(ruleset, alias, access));

	fd_close(&alias);
	return ok;
}

static bool
open_terminal(const struct process_setup *setup, int ruleset, struct connections *fds)
{
	const int flags = O_RDWR | O_NOCTTY | O_CLOEXEC;
	struct winsize size = {.ws_row = setup->rows, .ws_col = setup->cols};
	struct termios modes;
	int terminal;

	if ((fds->supervisor = open("/dev/ptmx", flags)) < 0 || unlockpt(fds->supervisor) < 0 ||
	    (terminal = ioctl(fds->supervisor, TIOCGPTPEER, flags)) < 0 ||
	    ioctl(terminal, TIOCSWINSZ, &size) < 0 || tcgetattr(terminal, &modes) < 0)
		return false;
	for (size_t i = 0; i < COUNT_OF(fds->standard); i++)
		fds->standard[i] = terminal;
	modes.c_iflag |= IUTF8;
	return tcsetattr(terminal, TCSANOW, &modes) == 0 &&
	       (ruleset < 0 || allow_terminal(ruleset, terminal));
}

static bool
open_input(const struct process_setup *setup, struct connections *fds)
{
	int ends[2];

	if (!setup->has_input)
		return (fds->standard[STDIN_FILENO] = open("/dev/null", O_RDONLY | O_CLOEXEC)) >= 0;
	if (pipe2(ends, O_CLOEXEC) < 0)
		return false;
	fds->standard[STDIN_FILENO] = ends[0];
	fds->supervisor = ends[1];
	return true;
}

/* Returns only on failure. */
static enum error_code
execute(const struct setup *setup, const struct connections *fds, int ruleset,
        process_confiner *confine, struct buf *why)
{
	const char *program = setup->argv.items[0];

	if (setup->launch.isolation != ISOLATION_NONE && !confine(&setup->launch, ruleset, why))
		return ERROR_SANDBOX_FAILED;
	if (setsid() < 0 || !fd_arrange(fds->standard, COUNT_OF(fds->standard)) ||
	    (setup->process.rows && ioctl(STDIN_FILENO, TIOCSCTTY, 0) < 0) ||
	    prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || !spawn_reset_signals()) {
		fail(why, "cannot prepare to run %s: %m", program);
		return ERROR_LIMIT;
	}
	if (chdir(setup->launch.cwd) < 0) {
		fail(why, "cannot enter %s: %m", setup->launch.cwd);
		return ERROR_NOT_FOUND;
	}
	/* execvp(3) searches the caller's PATH. */
	environ = setup->env.items;
	execvp(program, setup->argv.items);
	fail(why, "cannot run %s: %m", program);
	return errno == E2BIG || errno == ENOMEM || errno == EAGAIN ? ERROR_LIMIT : ERROR_NOT_FOUND;
}

/* The child reports a failure in the memory that it borrows. The keeper has no other thread. */
/* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork, clang-analyzer-unix.Vfork) */
static enum error_code
fork_and_execute(const struct setup *setup, const struct connections *fds, int ruleset,
                 process_confiner *confine, pid_t *pid, struct buf *why)
{
	static volatile enum error_code code;
	pid_t child = vfork();

	if (child == 0) {
		code = execute(setup, fds, ruleset, confine, why);
		_exit(1);
	}
	if ((*pid = child) > 0)
		return code;
	fail(why, "cannot fork a process: %m" SEE_RUNBOOK("out-of-resources"));
	return ERROR_LIMIT;
}
/* NOLINTEND(clang-analyzer-security.insecureAPI.vfork, clang-analyzer-unix.Vfork) */

static bool
report(pid_t pid, struct connections *fds, bool has_terminal)
{
	struct fd_parcel parcel = {{fds->supervisor}, fds->supervisor >= 0};

	/* First, or the supervisor could write to an input that the process has closed. */
	if (!has_terminal)
		fd_close(&fds->standard[STDIN_FILENO]);
	if (!link_pass_parcel(KEEPER_LINK_FD, &(struct link_message){LINK_SPAWNED, .pid = pid},
	                      &parcel) ||
	    (has_terminal && dup2(fds->standard[STDIN_FILENO], HELD_TERMINAL_FD) < 0))
		return false;
	closefrom(HELD_TERMINAL_FD + has_terminal);
	return true;
}

enum error_code
process_start(const struct setup *setup, int output, int ruleset, process_confiner *confine,
              pid_t *pid, struct buf *why)
{
	struct connections fds = {{-1, output, STDERR_FILENO}, -1};
	bool has_terminal = setup->process.rows;
	enum error_code code;

	if (has_terminal ? !open_terminal(&setup->process, ruleset, &fds)
	                 : !open_input(&setup->process, &fds)) {
		fail(why, "cannot make a process's %s: %m" SEE_RUNBOOK("out-of-resources"),
		     has_terminal ? "terminal" : "input");
		return ERROR_LIMIT;
	}
	if ((code = fork_and_execute(setup, &fds, ruleset, confine, pid, why)) ||
	    report(*pid, &fds, has_terminal))
		return code;
	fail(why, "cannot pass on a process's input: %m" SEE_RUNBOOK("out-of-resources"));
	return ERROR_LIMIT;
}
