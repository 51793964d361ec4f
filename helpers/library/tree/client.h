/* For source.c: sends queries as worker calls, which reach the client as host calls. */
#pragma once

#include "helpers/library/tree/source.h"

void client_ask(struct query *query);
void client_cancel(struct query *query);
bool client_wait(int fd);
