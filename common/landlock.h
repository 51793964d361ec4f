/*
 * Confinement by Landlock: a sandbox's fallback where user namespaces are forbidden, and a helper's
 * limits. See docs/security.md. Enforcing and scoping need no_new_privs.
 */
#pragma once

#include <linux/landlock.h>
#include <stdint.h>

#include "common/buf.h"

/* Missing from older kernel headers. */
#define ACCESS_REFER (1ULL << 13)
#define ACCESS_TRUNCATE (1ULL << 14)
#define ACCESS_ALL ((ACCESS_TRUNCATE << 1) - 1)

bool landlock_is_available(void);

/* A ruleset that allows nothing yet, or -1. *known gets the kinds of access that Linux has. */
int landlock_create(uint64_t *known, struct buf *why);

/* A ruleset that governs only these kinds of access to files, or -1. */
int landlock_create_for(uint64_t access, struct buf *why);

/* False, with errno, if the rule cannot be added. */
bool landlock_allow(int ruleset, int file, uint64_t access);

bool landlock_enforce(int ruleset, struct buf *why);

/* If Linux supports it, denies access to the host network's abstract UNIX sockets. */
bool landlock_scope_sockets(struct buf *why);

/* If Linux supports it, lets a process signal only itself and its future descendants. */
bool landlock_scope_signals(struct buf *why);
