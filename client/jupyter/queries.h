/* The requests that change nothing. Each function sends the reply. */
#pragma once

#include "client/jupyter/kernel.h"

void serve_kernel_info(struct kernel *kernel, struct request *request);
void serve_complete(struct kernel *kernel, struct request *request);
void serve_inspect(struct kernel *kernel, struct request *request);
void serve_is_complete(struct kernel *kernel, struct request *request);
void serve_history(struct kernel *kernel, struct request *request);
