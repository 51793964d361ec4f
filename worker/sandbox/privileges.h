/* Permanently dropping all privileges beyond an ordinary user's. */
#pragma once

#include "common/buf.h"

/* Drops every capability, and sets no_new_privs. */
bool privileges_drop(struct buf *why);

/* Installs a seccomp program, and then wipes it: it holds a key that cells must not find. */
bool privileges_filter(struct buf *program, struct buf *why);
