/*
 * The sandbox's name server. It gives every name an address of its own in 127/8, and asks nobody,
 * so a lookup carries nothing out. A connection to that address then tells the name. No I/O.
 */
#pragma once

#include "protocol/hosts.h"

/* Appends the answer to a DNS message, unless that is no query. */
void names_answer(const char *query, size_t len, struct buf *out);

/* The name with this address, which is in the host's byte order. Only the newest 4096 are kept. */
bool names_find(uint32_t address, char name[HOST_SIZE]);
