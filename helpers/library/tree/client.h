/* For source.c: inquiries as errands, which the supervisor puts to its client as host calls. */
#pragma once

#include "helpers/library/tree/source.h"

void client_ask(struct inquiry *inquiry);
void client_abandon(struct inquiry *inquiry);
bool client_wait(int fd);
