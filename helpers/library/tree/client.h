/* For source.c: sends inquiries as worker calls, which reach the client as host calls. */
#pragma once

#include "helpers/library/tree/source.h"

void client_ask(struct inquiry *inquiry);
void client_abandon(struct inquiry *inquiry);
bool client_wait(int fd);
