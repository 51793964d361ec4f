/* The client socket and the admin socket: inherited from systemd, or else made here. */
#pragma once

#include "protocol/places.h"
#include "supervisor/net/connection.h"

/*
 * Takes what systemd has passed, and checks the paths of the rest, creating nothing.
 * `client_socket` is the one that the user named, or NULL.
 */
bool listeners_prepare(const struct places *places, const char *client_socket, struct buf *why);

/* With the home locked: makes the sockets, and accepts peers that have our uid. */
bool listeners_open(const struct places *places, line_handler *handle, struct buf *why);

/* For a holder, instead of those two: accepts clients on a socket, and removes it at the end. */
bool listeners_take_over(int fd, line_handler *handle, struct buf *why);

/* The client socket's path. */
const char *listeners_address(void);

/* Removes the sockets that were made here. Connections go on, accepted yet or not. */
void listeners_close(void);
