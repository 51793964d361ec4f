/* Sessions on a backend, as a kind of remote session. */
#pragma once

#include "supervisor/remote/remote.h"

extern const struct remote_kind backend_kind;
