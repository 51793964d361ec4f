#include "common/landlock.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/fd.h"

#define SCOPE_ABSTRACT_SOCKETS 1
#define SCOPE_SIGNALS 2
struct ruleset {
	uint64_t files, network, scopes;
};

/* Before version 2 no file can be moved between folders, which breaks too many programs. */
#define OLDEST_VERSION 2
#define TRUNCATE_VERSION 3
#define SCOPE_VERSION 6

static int
version(void)
{
	return (int)syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
}

bool
landlock_is_available(void)
{
	return version() > 0;
}

bool
landlock_allow(int ruleset, int file, uint64_t access)
{
	struct landlock_path_beneath_attr rule = {access, file};

	return syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) == 0;
}

static int
create(const struct ruleset *ruleset, struct buf *why)
{
	int fd = (int)syscall(SYS_landlock_create_ruleset, ruleset, sizeof(*ruleset), 0);

	if (fd < 0)
		fail(why, "cannot use Landlock: %m");
	return fd;
}

bool
landlock_enforce(int fd, struct buf *why)
{
	return syscall(SYS_landlock_restrict_self, fd, 0) == 0 ||
	       fail(why, "cannot enforce Landlock's rules: %m");
}

int
landlock_create(uint64_t *known, struct buf *why)
{
	int abi = version();

	if (abi < OLDEST_VERSION) {
		fail(why,
		     abi < 0 ? "cannot use Landlock: %m" : "Landlock needs Linux 5.19 or later");
		return -1;
	}
	*known = abi < TRUNCATE_VERSION ? ACCESS_ALL & ~ACCESS_TRUNCATE : ACCESS_ALL;
	return create(&(struct ruleset){.files = *known,
	                                .scopes = abi < SCOPE_VERSION
	                                              ? 0
	                                              : SCOPE_ABSTRACT_SOCKETS | SCOPE_SIGNALS},
	              why);
}

int
landlock_create_for(uint64_t access, struct buf *why)
{
	return create(&(struct ruleset){.files = access}, why);
}

bool
landlock_scope_sockets(struct buf *why)
{
	if (version() < SCOPE_VERSION)
		return true;
	int fd = create(&(struct ruleset){.scopes = SCOPE_ABSTRACT_SOCKETS}, why);
	bool ok = fd >= 0 && landlock_enforce(fd, why);

	fd_close(&fd);
	return ok;
}

bool
landlock_scope_signals(struct buf *why)
{
	if (version() < SCOPE_VERSION)
		return true;
	/* A layer that does not allow moving files between folders may forbid it. */
	struct ruleset ruleset = {.files = ACCESS_REFER, .scopes = SCOPE_SIGNALS};
	int fd = create(&ruleset, why), root = open("/", O_PATH | O_CLOEXEC);
	bool ok = fd >= 0 &&
	          ((root >= 0 && landlock_allow(fd, root, ACCESS_REFER)) ||
	           fail(why, "cannot give access to /: %m")) &&
	          landlock_enforce(fd, why);

	fd_close(&root);
	fd_close(&fd);
	return ok;
}
