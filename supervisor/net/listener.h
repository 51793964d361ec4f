/*
 * The client socket and the admin socket: inherited from systemd, or else made here. A socket that
 * is made here is made again if its file is removed, and if its place is the runtime folder, it has
 * a second in the home.
 */
#pragma once

#include "protocol/places.h"
#include "supervisor/net/connection.h"

/*
 * Takes what systemd has passed, and checks the paths of the rest, creating nothing.
 * `client_socket` is the one that the user named, or NULL.
 */
bool listeners_prepare(const struct places *places, const char *client_socket, struct buf *why);

/*
 * With the home locked: makes the sockets, and accepts peers that have our uid. `is_in_sandbox`
 * says whether a sandbox that runs already may show a path; cells are then refused there.
 */
bool listeners_open(line_handler *handle, bool (*is_in_sandbox)(const char *path), struct buf *why);

/* For a durable supervisor, instead of those two: accepts clients on a socket, as if it were made
 * here. */
bool listeners_take_over(int fd, const char *path_in_home, line_handler *handle, struct buf *why);

/* The client socket's path. */
const char *listeners_address(void);

/* Removes the sockets that were made here. Connections go on, accepted yet or not. */
void listeners_close(void);
