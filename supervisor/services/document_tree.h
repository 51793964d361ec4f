/* The supervisor's end of the program that gives a kernel its tree: see protocol/documents.h. */
#pragma once

#include "supervisor/session/session.h"

/*
 * Starts one for a session's next kernel, and returns the socket to send with the launch. If it
 * cannot be started, that socket says why; if there is none either, this gives -1. It ends by
 * itself, when the kernel and its copies have.
 */
int tree_start(struct session *session);
