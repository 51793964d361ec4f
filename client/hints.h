/* When a cell seems to have failed because of the sandbox, says what would allow it. */
#pragma once

#include "client/session.h"

/* Gives each hint at most once. */
void hints_give(const struct session *session, const struct json *response);
