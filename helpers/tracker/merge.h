/* Writes an isolated fork's changes into its parent's workspace. docs/files.md has the rules. */
#pragma once

#include "helpers/tracker/call.h"

operation op_merge;
