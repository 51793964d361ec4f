/*
 * Gives an isolated fork its workspace and its home. Each is an overlay on the parent's frozen
 * layers, or a plain copy if it is tiny, or if the file system cannot hold an overlay's upper
 * layer.
 */
#pragma once

#include "helpers/tracker/call.h"

operation op_fork, op_release;

void forks_release_all(void);
