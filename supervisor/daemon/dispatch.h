/* From a client's line to a checked request, which goes to the handler of its type. */
#pragma once

#include "supervisor/net/connection.h"

line_handler dispatch_line;
