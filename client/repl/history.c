#include "client/repl/history.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "client/console.h"
#include "client/home.h"
#include "common/alloc.h"
#include "common/fd.h"
#include "common/file.h"
#include "common/log.h"
#include "protocol/places.h"

#define KEPT_CELLS 2000

/* A larger file is cut down to the cells that are kept. */
#define MAX_FILE_BYTES ((off_t)(4 * MIB))

static History *cells;
static char *path;

static History *
new_history(int size)
{
	History *list = history_init();
	HistEvent event;

	if (!list || history(list, &event, H_SETSIZE, size) < 0 ||
	    history(list, &event, H_SETUNIQUE, 1) < 0)
		fatal("out of memory");
	return list;
}

static void
give_up_file(void)
{
	notify("history is not being kept: %s: %m", path);
	replace_string(&path, NULL);
}

History *
history_open(const struct options *options, const char *language)
{
	struct buf why = {0};
	struct places places;
	struct stat status;
	HistEvent event;

	cells = new_history(KEPT_CELLS);
	if (!home_find_places(options, &places, &why)) {
		notify("history is not being kept: %s", buf_string(&why));
		buf_free(&why);
		return cells;
	}
	path = xasprintf("%s/history.%s", places.state, language);
	if (!file_make_folders(places.state, 0700) ||
	    (stat(path, &status) == 0 && history(cells, &event, H_LOAD, path) > 0 &&
	     status.st_size > MAX_FILE_BYTES && history(cells, &event, H_SAVE, path) < 0))
		give_up_file();
	places_free(&places);
	return cells;
}

static bool
append(const char *cell)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
	FILE *file = fd < 0 ? NULL : fdopen(fd, "a");
	HistEvent event;

	if (!file) {
		fd_close(&fd);
		return false;
	}
	History *one = new_history(1);
	bool ok = fseek(file, 0, SEEK_END) == 0 && history(one, &event, H_ENTER, cell) >= 0 &&
	          history(one, &event, H_SAVE_FP, file) >= 0;

	history_end(one);
	return fclose(file) == 0 && ok;
}

void
history_remember(const char *cell)
{
	HistEvent event;

	if (history(cells, &event, H_ENTER, cell) > 0 && path && !append(cell))
		give_up_file();
}

void
history_close(void)
{
	history_end(cells);
	replace_string(&path, NULL);
}
