/* execute_request. */
#pragma once

#include "client/jupyter/kernel.h"

void serve_execute(struct kernel *kernel, struct request *request);
