/* Sessions on a backend, as a kind of relay. */
#pragma once

#include "supervisor/remote/remote.h"

extern const struct relay_kind backend_kind;

/* The backend of a kernel; NULL if that is local. */
const struct backend_settings *backend_of(const char *kernel);
