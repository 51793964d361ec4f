#include "helpers/tracker/watch.h"

#include <errno.h>
#include <search.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/fd.h"
#include "common/path.h"

/* A write through a mapping is not reported, but the close that ends the mapping is. */
#define EVENTS                                                                                     \
	(IN_MODIFY | IN_ATTRIB | IN_CLOSE_WRITE | IN_MOVE | IN_CREATE | IN_DELETE | IN_EXCL_UNLINK)

/* A process that never stops writing must not keep the reader here. */
#define MAX_SUSPECTS 65536

struct watch {
	int fd;
	void *folders; /* for tsearch(3) */
};

struct watched {
	int number;
	char *path;
};

void
suspects_add(struct suspects *suspects, const char *path, unsigned suspicion)
{
	suspects->items = xgrow(suspects->items, suspects->count, sizeof(*suspects->items));
	suspects->items[suspects->count++] = (struct suspect){xstrdup(path), suspicion};
}

static int
compare_suspects(const void *one, const void *other)
{
	return path_compare(((const struct suspect *)one)->path,
	                    ((const struct suspect *)other)->path);
}

void
suspects_sort(struct suspects *suspects)
{
	if (suspects->count > 1)
		qsort(suspects->items, suspects->count, sizeof(*suspects->items), compare_suspects);
}

void
suspects_free(struct suspects *suspects)
{
	for (size_t i = 0; i < suspects->count; i++)
		free(suspects->items[i].path);
	free(suspects->items);
	*suspects = (struct suspects){0};
}

struct watch *
watch_new(void)
{
	int fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	struct watch *watch = fd < 0 ? NULL : xcalloc(1, sizeof(*watch));

	if (watch)
		watch->fd = fd;
	return watch;
}

static void
free_watched(void *item)
{
	free(((struct watched *)item)->path);
	free(item);
}

void
watch_free(struct watch *watch)
{
	if (!watch)
		return;
	fd_close(&watch->fd);
	tdestroy(watch->folders, free_watched);
	free(watch);
}

static int
compare_numbers(const void *one, const void *other)
{
	return ((const struct watched *)one)->number - ((const struct watched *)other)->number;
}

static struct watched *
find(struct watch *watch, int number)
{
	struct watched **found =
	    tfind(&(struct watched){.number = number}, &watch->folders, compare_numbers);

	return found ? *found : NULL;
}

bool
watch_add(struct watch *watch, int folder, const char *path)
{
	int number = inotify_add_watch(watch->fd, FD_PATH(folder), EVENTS);
	struct watched *watched = number < 0 ? NULL : find(watch, number);

	if (number < 0)
		return false;
	if (!watched) {
		watched = xcalloc(1, sizeof(*watched));
		watched->number = number;
		if (!tsearch(watched, &watch->folders, compare_numbers))
			abort();
	}
	replace_string(&watched->path, xstrdup(path));
	return true;
}

static bool
take_event(struct watch *watch, const struct inotify_event *event, struct suspects *suspects)
{
	struct watched *folder = find(watch, event->wd);

	if (folder && event->mask & IN_IGNORED) {
		tdelete(folder, &watch->folders, compare_numbers);
		free_watched(folder);
	} else if (folder && event->len > 0) {
		char *path =
		    xasprintf("%s%s%s", folder->path, *folder->path ? "/" : "", event->name);

		suspects_add(suspects, path,
		             event->mask & (IN_CREATE | IN_MOVED_TO) ? SUSPECT_NEW
		             : event->mask & IN_MODIFY               ? SUSPECT_WRITTEN
		                                                     : SUSPECT_STATUS);
		free(path);
	}
	return !(event->mask & (IN_Q_OVERFLOW | IN_UNMOUNT));
}

bool
watch_read(struct watch *watch, struct suspects *suspects)
{
	static _Alignas(struct inotify_event) char events[64 * KIB];
	bool is_whole = true;
	ssize_t len;

	while ((len = TEMP_FAILURE_RETRY(read(watch->fd, events, sizeof(events)))) > 0) {
		for (ssize_t at = 0; at < len;) {
			const struct inotify_event *event = (const void *)(events + at);

			is_whole &= take_event(watch, event, suspects);
			at += (ssize_t)(sizeof(*event) + event->len);
		}
		if (suspects->count > MAX_SUSPECTS)
			return false;
		/* The queue was empty when this read ended. */
		if ((size_t)len < sizeof(events) / 2)
			return is_whole;
	}
	return is_whole && errno == EAGAIN;
}
