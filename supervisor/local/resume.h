/* Brings a session's files and history back from its last checkpoint, before its first kernel. */
#pragma once

#include "supervisor/local/session.h"

/* Replaces lifecycle_begin() for a name that may have checkpoints. A restart waits for this. */
void resume_start(struct local_session *session);
