/* The supervisor's end of the program that gives a kernel its tree: see protocol/documents.h. */
#pragma once

#include "supervisor/session/session.h"

/*
 * Starts the program for a session's next kernel, and returns the socket to send with the launch.
 * If the program cannot be started, that socket says why; with no socket either, this returns -1.
 * The program ends by itself, when the kernel and its copies have ended.
 */
int tree_start(struct session *session);
