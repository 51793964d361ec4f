/* A sandbox's network: its proxy, and its namespace. */
#include "supervisor/kernel/worker_state.h"

void
worker_accept_listeners(struct worker *worker, const struct link_listeners *listeners,
                        struct fd_parcel *parcel)
{
	struct family *family = worker->family;

	if (parcel->count != listeners->count) {
		worker_lacks_descriptor(worker, "proxy");
		return;
	}
	if (!family->proxy)
		family->proxy = proxy_new();
	for (size_t i = 0; i < parcel->count; i++)
		proxy_add_listener(family->proxy, listeners->kinds[i] % PROXY_LISTENER_KINDS,
		                   parcel->fds[i]);
	parcel->count = 0;
}

struct proxy *
worker_proxy(const struct worker *worker)
{
	return worker ? worker->family->proxy : NULL;
}

uint64_t
worker_sandbox_id(const struct worker *worker)
{
	return worker->family->id;
}

bool
worker_send_network(const struct worker *worker, int socket)
{
	const struct family *family = worker->family;

	return link_send_parcel(
	    family->link, &(struct link_message){.type = LINK_NETWORK, .members = family->members},
	    &(struct fd_parcel){{socket}, 1});
}
