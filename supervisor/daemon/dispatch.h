/* From a line to its handler: one table of request, permitted peer and handler. */
#pragma once

#include "supervisor/net/connection.h"

line_handler dispatch_line;
