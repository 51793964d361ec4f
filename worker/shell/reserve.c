#include "worker/shell/reserve.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/log.h"
#include "worker/interpose.h"

#define RESERVE_END 256

/* Offsets from `first`. The spares of descriptors 0 to 2 come first. */
enum place {
	PLACE_CHANNEL = STDERR_FILENO + 1,
	PLACE_USAGE,
	PLACES
};

static int first = -1;

/* Sets errno to EBADF if the descriptor is reserved. */
static bool
is_reserved(int fd)
{
	if (first < 0 || fd < first || fd >= first + PLACES)
		return false;
	errno = EBADF;
	return true;
}

static int
on_close(int fd)
{
	return is_reserved(fd) ? -1 : close(fd);
}

static int
on_dup2(int from, int to)
{
	return is_reserved(from) || is_reserved(to) ? -1 : dup2(from, to);
}

static int
on_fcntl(int fd, int command, ...)
{
	va_list args;

	/* As the C library does, whatever the command takes. */
	va_start(args, command);
	void *argument = va_arg(args, void *);
	va_end(args);
	/* F_GETFD is how bash finds a number that is free. */
	return command != F_GETFD && is_reserved(fd) ? -1 : fcntl(fd, command, argument);
}

void
reserve_install(void)
{
	interpose_program("close", NULL, on_close);
	interpose_program("dup2", NULL, on_dup2);
	interpose_program("fcntl", "fcntl64", on_fcntl);
}

int
reserve_take(int channel)
{
	first = MIN(getdtablesize(), RESERVE_END) - PLACES;
	if (first <= channel)
		fatal("a bash kernel needs a limit of over %d descriptors", channel + PLACES);
	for (int place = 0; place <= PLACE_CHANNEL; place++)
		if (dup3(place == PLACE_CHANNEL ? channel : place, first + place, O_CLOEXEC) < 0)
			fatal("cannot set the kernel's descriptors aside: %m");
	fd_close(&channel);
	return first + PLACE_CHANNEL;
}

void
reserve_release(void)
{
	for (int place = 0; first >= 0 && place < PLACES; place++)
		if (place != PLACE_CHANNEL)
			fd_close(&(int){first + place});
	first = -1;
}

static void
restore(int fd)
{
	if (dup2(first + fd, fd) < 0)
		fatal("cannot restore descriptor %d: %m", fd);
}

void
reserve_reopen_closed(void)
{
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0)
			restore(fd);
}

void
reserve_restore_standard(void)
{
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		restore(fd);
}
