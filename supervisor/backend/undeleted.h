/*
 * Sandboxes that `destroy` has failed to remove. A clean-up process writes a note of each in the
 * home's folder "undeleted", and removes the note once `destroy` succeeds. The store cannot do this
 * job: a private supervisor's store is temporary, and a clean-up process may outlive its
 * supervisor.
 *
 * A note is named after its instance. Its lines are UNDELETED_VERSION, the backend's name, the
 * backend_digest() of its section, and the sandbox's id, which may be empty.
 */
#pragma once

#include <stdbool.h>

#define UNDELETED_VERSION "1"

/* The note need not exist. Empty if the user has no home. For free(3). */
char *undeleted_path(const char *instance);

struct undeleted {
	const char *path, *instance;
	const char *backend, *sandbox_id; /* both NULL in a note of another version */
	/*
	 * Whether our settings for the backend are those that made the sandbox. With other
	 * settings, `destroy` may look in the wrong place, find nothing, and so succeed.
	 */
	bool is_ours;
};

/* Whether the instance has a note that is not ours. */
bool undeleted_is_foreign(const char *instance);

/* Calls `visit` for each note. An unreadable note is logged. */
void undeleted_each(void (*visit)(void *context, const struct undeleted *note), void *context);
