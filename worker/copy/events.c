#include "worker/copy/events.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>

#include "common/macros.h"

#define NANOSECONDS 1000000000

/* The number after `key` in fdinfo, or 0. */
static uint64_t
field(const char *info, const char *key, int base)
{
	const char *at = strstr(info, key);

	return at ? strtoull(at + strlen(key), NULL, base) : 0;
}

/*
 * Older Linux does not show EFD_SEMAPHORE in fdinfo. A semaphore reads as 1, so this tests for that
 * and restores the count.
 */
static void
probe_eventfd(struct descriptor *descriptor)
{
	eventfd_t got;

	if (eventfd_write(descriptor->fd, 2) < 0 || eventfd_read(descriptor->fd, &got) < 0)
		return;
	descriptor->event.is_semaphore = got == 1;
	if (got == 1)
		(void)eventfd_read(descriptor->fd, &got);
	else if ((descriptor->event.count = got - 2) > 0)
		(void)eventfd_write(descriptor->fd, got - 2);
}

bool
events_describe(struct descriptor *descriptor, bool is_alone)
{
	if (!descriptor_save_info(descriptor))
		return false;
	const char *info = descriptor_saved(descriptor);

	if (descriptor->kind != KIND_EVENTFD)
		return true;
	descriptor->event.count = field(info, "eventfd-count:", 16);
	descriptor->event.is_semaphore = field(info, "eventfd-semaphore:", 10);
	if (is_alone && !strstr(info, "eventfd-semaphore:") && descriptor->event.count < INT64_MAX)
		probe_eventfd(descriptor);
	return true;
}

static int
open_eventfd(const struct descriptor *old)
{
	int fd =
	    eventfd(0, (old->flags & O_NONBLOCK) | (old->event.is_semaphore ? EFD_SEMAPHORE : 0));

	if (fd >= 0 && old->event.count > 0 && eventfd_write(fd, old->event.count) < 0)
		fd_close(&fd);
	return fd;
}

/* From "KEY(SECONDS, NANOSECONDS)". */
static struct timespec
time_field(const char *info, const char *key)
{
	const char *at = strstr(info, key) ?: "";

	return (struct timespec){(time_t)field(at, "(", 10), (long)field(at, ",", 10)};
}

/* `span` less the time since the survey, and at least enough to keep a timer armed. */
static struct timespec
time_left(struct timespec span)
{
	struct timespec now = survey.time;

	(void)clock_gettime(CLOCK_REALTIME, &now);
	span.tv_sec -= now.tv_sec - survey.time.tv_sec + 1;
	span.tv_nsec += NANOSECONDS - (now.tv_nsec - survey.time.tv_nsec);
	span.tv_sec += span.tv_nsec / NANOSECONDS;
	span.tv_nsec = MAX(span.tv_nsec % NANOSECONDS, 1);
	return span.tv_sec < 0 ? (struct timespec){0, 1} : span;
}

static int
open_timerfd(const struct descriptor *old)
{
	const char *info = descriptor_saved(old);
	int fd = timerfd_create((int)field(info, "clockid:", 10), old->flags & O_NONBLOCK);
	struct itimerspec when = {time_field(info, "it_interval:"), time_field(info, "it_value:")};

	if (field(info, "ticks:", 10) > 0)
		when.it_value = (struct timespec){0, 1};
	else if (when.it_value.tv_sec || when.it_value.tv_nsec)
		when.it_value = time_left(when.it_value);
	if (fd >= 0 && timerfd_settime(fd, 0, &when, NULL) < 0)
		fd_close(&fd);
	return fd;
}

bool
events_renew(struct descriptor *descriptor)
{
	return descriptor_replace(descriptor,
	                          descriptor->kind == KIND_EVENTFD   ? open_eventfd(descriptor)
	                          : descriptor->kind == KIND_TIMERFD ? open_timerfd(descriptor)
	                                                             : epoll_create1(0));
}

/* An epoll set still lists a closed descriptor while a duplicate is open. */
static bool
is_surveyed(int fd, ino_t inode)
{
	SURVEY_FOREACH (descriptor)
		if (descriptor->fd == fd)
			return descriptor->status.st_ino == inode;
	return false;
}

bool
events_fill_epoll(const struct descriptor *epoll)
{
	for (const char *line = descriptor_saved(epoll); (line = strstr(line, "tfd:")); line++) {
		int fd = (int)field(line, "tfd:", 10);
		struct epoll_event event = {field(line, "events:", 16),
		                            {.u64 = field(line, "data:", 16)}};

		/* EBADF is for a file that has become stale. */
		if (is_surveyed(fd, field(line, "ino:", 16)) &&
		    epoll_ctl(epoll->fd, EPOLL_CTL_ADD, fd, &event) < 0 && errno != EEXIST &&
		    errno != EBADF)
			return false;
	}
	return true;
}

int
events_open_silent(void)
{
	return epoll_create1(0);
}
