#include "helpers/proxy/confine.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <linux/netlink.h>
#include <linux/sockios.h>
#include <sched.h>
#include <seccomp.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/capabilities.h"
#include "common/fd.h"
#include "common/landlock.h"

/* Those of Landlock's first version. The filter denies the calls that later ones govern. */
#define ALL_FILE_ACCESS ((LANDLOCK_ACCESS_FS_MAKE_SYM << 1) - 1)

/* Folders, since a change of network replaces the resolver's files. */
static const char *const readable[] = {"/etc",
                                       "/usr",
                                       "/lib",
                                       "/lib64",
                                       "/nix/store",
                                       "/run/NetworkManager",
                                       "/run/resolvconf",
                                       "/run/systemd/resolve"};

/* clang-format off */
static const char *const plain_calls[] = {
	"accept4", "access", "bind", "brk", "clock_gettime", "clock_nanosleep", "close", "connect",
	"dup3", "epoll_create1", "epoll_ctl", "epoll_pwait", "epoll_wait", "eventfd2", "exit",
	"exit_group", "faccessat", "faccessat2", "fcntl", "fstat", "futex", "getegid", "geteuid",
	"getgid", "getpeername", "getpid", "getrandom", "getsockname", "getsockopt", "gettid",
	"gettimeofday", "getuid", "lseek", "madvise", "mmap", "mprotect", "mremap", "munmap",
	"newfstatat", "pipe2", "poll", "ppoll", "pread64", "pselect6", "read", "recvfrom",
	"recvmsg", "restart_syscall", "rseq", "rt_sigaction", "rt_sigprocmask", "rt_sigreturn",
	"sched_getaffinity", "sched_yield", "select", "sendmmsg", "sendmsg", "sendto",
	"set_robust_list", "setsockopt", "shutdown", "sigaltstack", "splice", "statx", "sysinfo",
	"uname", "write", "writev",
};
/* clang-format on */

bool
confine_privileges(struct buf *why)
{
	return (capabilities_drop() && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
	        prctl(PR_SET_DUMPABLE, IS_SANITIZED, 0, 0, 0) == 0) ||
	       fail(why, "cannot give up privileges: %m");
}

static bool
allow_reading(int ruleset, const char *folder, struct buf *why)
{
	int fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	bool ok = fd < 0 || landlock_allow(ruleset, fd, LANDLOCK_ACCESS_FS_READ_FILE) ||
	          fail(why, "cannot give access to %s: %m", folder);

	fd_close(&fd);
	return ok;
}

static bool
restrict_files(struct buf *why)
{
	if (!landlock_is_available())
		return true;
	int ruleset = landlock_create_for(ALL_FILE_ACCESS, why);
	char *resolver = realpath("/etc/resolv.conf", NULL);
	bool ok = ruleset >= 0 && (!resolver || allow_reading(ruleset, dirname(resolver), why));

	for (size_t i = 0; ok && i < COUNT_OF(readable); i++)
		ok = allow_reading(ruleset, readable[i], why);
	ok = ok && landlock_enforce(ruleset, why);
	free(resolver);
	fd_close(&ruleset);
	return ok;
}

static int
add_rules(scmp_filter_ctx filter)
{
	const struct {
		int call;
		struct scmp_arg_cmp condition;
	} rules[] = {
	    {SCMP_SYS(socket), SCMP_A0(SCMP_CMP_EQ, AF_INET, 0)},
	    {SCMP_SYS(socket), SCMP_A0(SCMP_CMP_EQ, AF_INET6, 0)},
	    {SCMP_SYS(socketpair), SCMP_A1(SCMP_CMP_MASKED_EQ, 0xf, SOCK_STREAM)},
	    {SCMP_SYS(openat),
	     SCMP_A2(SCMP_CMP_MASKED_EQ, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY)},
	    {SCMP_SYS(clone), SCMP_A0(SCMP_CMP_MASKED_EQ, CLONE_THREAD, CLONE_THREAD)},
	    {SCMP_SYS(ioctl), SCMP_A1(SCMP_CMP_EQ, FIONREAD, 0)},
	    {SCMP_SYS(ioctl), SCMP_A1(SCMP_CMP_EQ, SIOCOUTQ, 0)},
	    {SCMP_SYS(tgkill), SCMP_A0(SCMP_CMP_EQ, getpid(), 0)},
	};
	/* A lookup asks Linux which addresses the machine has. */
	int error = seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(socket), 2,
	                             SCMP_A0(SCMP_CMP_EQ, AF_NETLINK, 0),
	                             SCMP_A2(SCMP_CMP_EQ, NETLINK_ROUTE, 0));

	for (size_t i = 0; !error && i < COUNT_OF(rules); i++)
		error = seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, rules[i].call, 1,
		                               &rules[i].condition);
	for (size_t i = 0; !error && i < COUNT_OF(plain_calls); i++)
		error = seccomp_rule_add(filter, SCMP_ACT_ALLOW,
		                         seccomp_syscall_resolve_name(plain_calls[i]), 0);
	return error;
}

/* With ENOSYS, libraries fall back to older calls, such as clone() for clone3(). */
static bool
restrict_calls(struct buf *why)
{
	if (prctl(PR_GET_SECCOMP, 0, 0, 0, 0) < 0)
		return true;
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(ENOSYS));

	errno = !filter ? ENOMEM : -(add_rules(filter) ?: seccomp_load(filter));
	bool ok = errno == 0 || fail(why, "cannot use seccomp: %m");

	seccomp_release(filter);
	return ok;
}

bool
confine_access(struct buf *why)
{
	return restrict_files(why) && restrict_calls(why);
}
