/* The jobs that ask about a session. None of them runs users' code. */
#pragma once

#include "worker/jobs.h"

void queries_answer(const struct job *job);
