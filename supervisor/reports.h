/* The requests that ask the supervisor about itself. */
#pragma once

#include "supervisor/net/request.h"

void handle_hello(struct request *request);
void handle_status(struct request *request);
