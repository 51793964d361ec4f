/*
 * A session's private folders, as tools reach them: its home, its temporary folder, and under
 * namespaces /dev/shm. What the sandbox mounts inside one, such as a workspace in /tmp, is the
 * host's, and no part of that folder. A session without a sandbox has none.
 */
#pragma once

#include "supervisor/local/session.h"

struct private_folder {
	char *path;          /* as cells see it */
	const char *granted; /* as grants name it */
	const char *on_host; /* a FOLDER_ name; NULL if only the sandbox has it */
};

/* Finds the folder that has `path`, going by its text. On success, free(3) the folder's `path`. */
bool private_folder_find(const struct local_session *session, const char *path,
                         struct private_folder *folder);

/* Lists the mounts in the folder, as cells see them. */
void private_folder_list_mounts(const struct local_session *session,
                                const struct private_folder *folder, struct strlist *mounts);
