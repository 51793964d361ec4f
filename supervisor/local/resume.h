/* Brings a session's files and history back from its last checkpoint, before its first kernel. */
#pragma once

#include "supervisor/local/session.h"

/* In place of lifecycle_begin(), for a name that may have checkpoints. No restart stops this. */
void resume_start(struct local_session *session);
