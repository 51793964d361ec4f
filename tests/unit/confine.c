#include "helpers/proxy/confine.h"

#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/unit/unit.h"

/* Returns the number of the first attempt with the wrong outcome, or 0. */
static int
try_everything(void)
{
	bool has_landlock =
	    syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION) > 0;
	struct buf why = {0};

	if (!confine_privileges(&why) || !confine_access(&why))
		return 1;
	bool outcomes[] = {
	    socket(AF_INET, SOCK_STREAM, 0) >= 0,
	    open("/etc/passwd", O_RDONLY) >= 0,
	    open("own", O_RDONLY) < 0 || !has_landlock,
	    open("own", O_WRONLY) < 0,
	    unlink("own") < 0,
	    socket(AF_UNIX, SOCK_STREAM, 0) < 0,
	    execl("/bin/false", "false", NULL) < 0,
	};

	for (size_t i = 0; i < COUNT_OF(outcomes); i++)
		if (!outcomes[i])
			return 2 + (int)i;
	return 0;
}

TEST(the_proxy_keeps_only_the_network_and_what_lookups_read)
{
	int status;

	enter_scratch_folder();
	ck_assert(close(open("own", O_WRONLY | O_CREAT, 0600)) == 0);
	pid_t child = fork();

	if (child == 0)
		_exit(try_everything());
	ck_assert(waitpid(child, &status, 0) == child && WIFEXITED(status));
	ck_assert_int_eq(WEXITSTATUS(status), 0);
}
