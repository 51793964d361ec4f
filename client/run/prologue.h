/* Tells a script its name and its arguments, as `python FILE ...` or `bash FILE ...` would. */
#pragma once

#include "client/session.h"

/* `arguments` ends in NULL. Failures are reported here. */
bool prologue_run(struct session *session, const char *path, char *const *arguments);
