#include "worker/sandbox/tree.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "common/fd.h"

enum error_code
tree_await(struct tree_ends *ends, int *mount, struct buf *why)
{
	struct pollfd polled[] = {{ends->socket, POLLIN, 0}, {ends->link, POLLIN, 0}};
	struct fd_parcel parcel = {0};
	char message[2 * KIB];
	ssize_t got = 0;

	/* A program that has ended may still have left its reason. */
	if ((fd_send(ends->socket, "", 1, NULL) == 1 || errno == EPIPE) &&
	    TEMP_FAILURE_RETRY(poll(polled, COUNT_OF(polled), -1)) > 0 && polled[0].revents)
		got = fd_receive(ends->socket, message, sizeof(message), &parcel);
	fd_close(&ends->socket);
	if (got <= 0) {
		fail(why, "the program that serves the documents gave no answer");
		return ERROR_SANDBOX_FAILED;
	}
	*mount = parcel.count > 0 ? parcel.fds[0] : -1;
	buf_add(why, message + 1, got - 1);
	return (unsigned char)message[0];
}
