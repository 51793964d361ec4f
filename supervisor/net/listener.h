/*
 * The client socket and the admin socket: inherited from systemd, or else made here. A socket that
 * is made here is made again if its file is removed. A socket in the runtime folder has a fallback
 * socket in the home.
 */
#pragma once

#include "protocol/places.h"
#include "supervisor/net/connection.h"

/*
 * Takes the sockets that systemd has passed, and checks the other sockets' paths, creating nothing.
 * `client_socket` is the path that the user named, or NULL.
 */
bool listeners_prepare(const struct places *places, const char *client_socket, struct buf *why);

/*
 * With the home locked: makes the sockets, and accepts peers that have our uid. `is_in_sandbox`
 * says whether a sandbox that runs already may show a path; cells are then refused there.
 */
bool listeners_open(line_handler *handle, bool (*is_in_sandbox)(const char *path), struct buf *why);

/*
 * For a durable supervisor, instead of the two functions above: accepts clients on `fd`, and treats
 * that socket as made here.
 */
bool listeners_take_over(int fd, const char *path_in_home, line_handler *handle, struct buf *why);

/* The client socket's path. */
const char *listeners_address(void);

/* Removes the sockets that were made here. Clients, even those in the backlog, are still served. */
void listeners_close(void);
