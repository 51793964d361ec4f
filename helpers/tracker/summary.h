/* All that a session has changed, as a list and as a patch. */
#pragma once

#include "helpers/tracker/call.h"

operation op_changes;
