/* A sandbox's side of its proxy: see protocol/proxy.h. */
#pragma once

#include "protocol/launch.h"

/*
 * In the sandbox's new network namespace: gives the loopback the hosts' addresses, and passes the
 * proxy's listeners to the supervisor on `link`.
 */
bool network_listen(const struct strlist *hosts, int link, struct buf *why);

/* In the new root, before it is made read-only: writes the files that lead clients to the proxy. */
bool network_write_files(const struct launch *launch, struct buf *why);
