/* Takes back what a session's last cells did to its workspace. docs/files.md has the rules. */
#pragma once

#include "helpers/tracker/call.h"

operation op_undo;
