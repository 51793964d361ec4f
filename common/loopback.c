#include "common/loopback.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

void
loopback_tune(int socket)
{
	/* Every Linux has this one, and lets anybody choose it. */
	static const char unpaced[] = "reno";

	(void)setsockopt(socket, IPPROTO_TCP, TCP_CONGESTION, unpaced, sizeof(unpaced) - 1);
}
