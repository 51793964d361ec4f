#include "worker/copy/survey.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/major.h>
#include <stdio.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "common/file.h"
#include "common/path.h"
#include "common/strlist.h"
#include "worker/copy/events.h"
#include "worker/copy/files.h"
#include "worker/copy/pipes.h"
#include "worker/copy/sockets.h"
#include "worker/copy/table.h"
#include "worker/jobs.h"

struct survey survey;

static ino_t output_pipes[2];

static const struct {
	const char *prefix;
	enum kind kind;
} kinds_by_name[] = {
    {"anon_inode:[eventfd]", KIND_EVENTFD},
    {"anon_inode:[timerfd]", KIND_TIMERFD},
    {"anon_inode:[eventpoll]", KIND_EPOLL},
    {"anon_inode:[signalfd]", KIND_SHARED},
    {"anon_inode:[pidfd]", KIND_SHARED},
    {"anon_inode:", KIND_OTHER},
    {"/proc/", KIND_SHARED},
    {"/sys/", KIND_SHARED},
    {"/dev/nvidia", KIND_GPU},
    {"/dev/kfd", KIND_GPU},
    {"/dev/dri/", KIND_GPU},
    {"/dev/accel/", KIND_GPU},
    {"/dev/dxg", KIND_GPU},
};

bool
survey_note_output(int out, int error)
{
	struct stat status[2];

	if (fstat(out, &status[0]) < 0 || fstat(error, &status[1]) < 0)
		return false;
	output_pipes[0] = status[0].st_ino;
	output_pipes[1] = status[1].st_ino;
	return true;
}

const char *
descriptor_name(const struct descriptor *descriptor)
{
	return survey.text.data + descriptor->name;
}

const char *
descriptor_saved(const struct descriptor *descriptor)
{
	return survey.text.data + descriptor->saved;
}

bool
descriptor_save_info(struct descriptor *descriptor)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", descriptor->fd);
	descriptor->saved = survey.text.len;

	bool ok = pages_add_file(&survey.text, path);
	descriptor->saved_len = survey.text.len - descriptor->saved;
	return ok;
}

bool
descriptor_is_of_same_file(const struct descriptor *one, const struct descriptor *other)
{
	return one->kind == other->kind && file_is_same(&one->status, &other->status);
}

bool
descriptor_duplicate(const struct descriptor *descriptor, int fd)
{
	return dup3(fd, descriptor->fd, descriptor->fd_flags & FD_CLOEXEC ? O_CLOEXEC : 0) >= 0;
}

bool
descriptor_replace(struct descriptor *descriptor, int fresh)
{
	bool ok = fresh >= 0 && descriptor_duplicate(descriptor, fresh);

	fd_close(&fresh);
	descriptor->is_made = true;
	return ok;
}

static bool
save_name(struct descriptor *descriptor)
{
	char *name = pages_reserve(&survey.text, PATH_MAX);
	ssize_t len = name ? readlink(FD_PATH(descriptor->fd), name, PATH_MAX - 1) : -1;

	if (!name)
		return false;
	name[MAX(len, 0)] = '\0';
	descriptor->name = survey.text.len;
	survey.text.len += MAX(len, 0) + 1;
	return true;
}

static enum kind
kind_of(const struct descriptor *descriptor)
{
	const char *name = descriptor_name(descriptor);
	mode_t mode = descriptor->status.st_mode;

	for (size_t i = 0; i < COUNT_OF(kinds_by_name); i++)
		if (starts_with(name, kinds_by_name[i].prefix))
			return kinds_by_name[i].kind;
	if (name[0] == '/' && (S_ISREG(mode) || S_ISDIR(mode)))
		return KIND_FILE;
	if (descriptor->flags & O_PATH)
		return KIND_SHARED;
	if (S_ISCHR(mode) && major(descriptor->status.st_rdev) != MEM_MAJOR)
		return KIND_OTHER;
	return S_ISFIFO(mode) ? KIND_PIPE : S_ISSOCK(mode) ? KIND_SOCKET : KIND_SHARED;
}

static bool
describe(struct descriptor *descriptor, bool is_alone)
{
	for (int i = 0; i < 2 && S_ISFIFO(descriptor->status.st_mode); i++)
		if (descriptor->status.st_ino == output_pipes[i]) {
			descriptor->kind = KIND_STDOUT + i;
			return true;
		}
	if (!save_name(descriptor))
		return false;
	switch (descriptor->kind = kind_of(descriptor)) {
	case KIND_FILE:
		return files_describe(descriptor);
	case KIND_SOCKET:
		return sockets_describe(descriptor);
	case KIND_EVENTFD:
	case KIND_TIMERFD:
	case KIND_EPOLL:
		return events_describe(descriptor, is_alone);
	default:
		return true;
	}
}

/* Toggles a flag through one descriptor, and checks whether the other shows the change. */
static bool
share_flags(const struct descriptor *one, const struct descriptor *other, int harmless_flag)
{
	if (fcntl(one->fd, F_SETFL, one->flags ^ harmless_flag) < 0)
		return false;
	bool do_share = fcntl(other->fd, F_GETFL) != other->flags;

	return fcntl(one->fd, F_SETFL, one->flags) == 0 && do_share;
}

/* kcmp(2) would tell, but containers forbid it. */
static bool
are_duplicates(const struct descriptor *one, const struct descriptor *other)
{
	if (!descriptor_is_of_same_file(one, other) || one->flags != other->flags)
		return false;
	switch (one->kind) {
	case KIND_FILE:
		return one->file.offset == other->file.offset &&
		       share_flags(one, other, O_NONBLOCK);
	case KIND_EVENTFD:
	case KIND_TIMERFD:
	case KIND_EPOLL:
		/* These kinds all share one inode. */
		return one->saved_len == other->saved_len && share_flags(one, other, O_APPEND);
	case KIND_PIPE:
	case KIND_PAIR:
	case KIND_CONNECTION:
	case KIND_SOCKET:
		return true;
	default:
		return false;
	}
}

static void
find_original(struct descriptor *descriptor)
{
	SURVEY_FOREACH (earlier) {
		if (earlier == descriptor || descriptor->original)
			break;
		if (!earlier->original && are_duplicates(earlier, descriptor))
			descriptor->original = earlier;
	}
}

static bool
is_left_out(int fd, const struct fd_parcel *skipped)
{
	return fd_parcel_has(skipped, fd) || fd == jobs_channel() || table_is_mailbox(fd);
}

bool
survey_take(const struct fd_parcel *skipped, bool is_alone)
{
	static struct pages numbers;

	survey.descriptors.len = survey.text.len = 0;
	/* Reserve all the space at once, since descriptors point to each other. Name 0 is empty. */
	if (!pages_list_descriptors(&numbers) || !pages_add(&survey.text, "", 1) ||
	    !pages_reserve(&survey.descriptors,
	                   numbers.len / sizeof(int) * sizeof(struct descriptor)))
		return false;
	PAGES_FOREACH (const int, fd, &numbers) {
		struct descriptor *next =
		    (void *)(survey.descriptors.data + survey.descriptors.len);

		*next = (struct descriptor){
		    .fd = *fd, .flags = fcntl(*fd, F_GETFL), .fd_flags = fcntl(*fd, F_GETFD)};
		if (is_left_out(*fd, skipped) || fstat(*fd, &next->status) < 0)
			continue;
		if (describe(next, is_alone)) {
			survey.descriptors.len += sizeof(*next);
			find_original(next);
		} else if (is_alone || fcntl(*fd, F_GETFD) >= 0) {
			return false;
		}
	}
	return pipes_describe_all() && files_describe_all() &&
	       clock_gettime(CLOCK_REALTIME, &survey.time) == 0;
}

bool
survey_has(enum kind kind)
{
	SURVEY_FOREACH (descriptor)
		if (descriptor->kind == kind)
			return true;
	return false;
}

void
survey_drop_closed(void)
{
	SURVEY_FOREACH (descriptor)
		if (fcntl(descriptor->fd, F_GETFD) < 0)
			*descriptor = (struct descriptor){.fd = -1, .kind = KIND_SHARED};
	SURVEY_FOREACH (descriptor) {
		if (descriptor->peer && descriptor->peer->fd < 0)
			descriptor->peer = NULL;
		if (descriptor->original && descriptor->original->fd < 0)
			descriptor->original = NULL;
	}
}
