/*
 * What the steps of making a plan share. They run in a forked job, which exits afterwards, and they
 * run no program. Whatever they read of the host goes through here, so that it is stamped, and so
 * that nothing is shown on the word of a file that a cell can have written: see exposure.h.
 */
#pragma once

#include "supervisor/plan/plan.h"
#include "supervisor/plan/route.h"

struct planner {
	const struct launch *launch;
	const struct access *access;
	struct plan *plan;
	char *home;              /* the user's, canonical; or NULL */
	struct strlist writable; /* the host paths that cells may write */
	struct strlist projects; /* the folders whose secrets are to be hidden */
	struct strlist secrets;  /* those that have been hidden */
	char *repository;        /* the top of the workspace's repository, or NULL */
	char *git_folder;        /* that repository's, or NULL */

	struct strlist hidden; /* the policy's, canonical */
	const char *doubted;   /* see planner_doubt() */

	bool needs_grant;  /* the paths being shown come from the client, and not the settings */
	bool skips_stamps; /* they are not worth a check at every `open` */

	/* Since the start, and so at the end of the interpreter's step about the interpreter alone.
	 */
	bool saw_exposed;
	bool needs_workspace; /* its start depends on the working directory */
	struct buf inputs;    /* the text of the files that have been read */
};

/* One of the caller's variables, or NULL if it is unset or empty. */
const char *planner_variable(const struct planner *planner, const char *name);

/* The folder that a variable names, or else that path in the user's home. For free(3); or NULL. */
char *planner_user_folder(const struct planner *planner, const char *variable, const char *in_home);

/* Gives the template a variable, unless `pass_env` or `env` has. */
void planner_set(struct planner *planner, const char *name, const char *value);

/* Adds a guard to the `open`. Unless `field` is NULL, that field with `value` is the remedy. */
void planner_warn(struct planner *planner, const char *field, const char *value, const char *format,
                  ...) PRINTF_LIKE(4);

/*
 * If a cell can have written the file or link that is being followed, nothing outside that cell's
 * folder is shown, whatever older files the way leads through. Returns the former `doubted`, for
 * the caller to put back.
 */
const char *planner_doubt(struct planner *planner, const char *pointer);

/* route_follow(), with a stamp. */
bool planner_follow(struct planner *planner, const char *path, struct route *route);

/* Whether cells get an isolated fork's copy of a path, so that the host need not have it. */
bool planner_is_copied(const struct planner *planner, const char *path);

/* Whether `name`, which may be a glob, is in the folder. Makes no stamp. */
bool planner_has(const char *folder, const char *name);

/* Appends the matches of a glob that follows the folder's own name. Makes no stamp. */
void planner_glob(const char *folder, const char *pattern, struct strlist *paths);

/* Appends a folder's names, sorted. False if it cannot be listed, or a planted link leads to it. */
bool planner_list(struct planner *planner, const char *folder, struct strlist *names);

/*
 * Reads a regular file of up to 1 MiB, unless it is hidden or a planted link leads to it. Returns
 * the canonical path that answers for the text, for free(3): a link on the way that a cell can have
 * made, or else the file. NULL on failure.
 */
char *planner_read(struct planner *planner, const char *path, struct buf *text);

/* These take canonical paths. */
bool planner_is_writable(const struct planner *planner, const char *path);
bool planner_is_system(const char *path);                               /* every sandbox shows it */
bool planner_is_named(const struct planner *planner, const char *path); /* or lies in such a path */

/* The home, what holds the home, or a folder that all programs share. Only the user may name it. */
bool planner_is_too_broad(const struct planner *planner, const char *place);

/* Whether the grants, if they are needed, allow a path without asking. Warns if not. */
bool planner_is_granted(struct planner *planner, const char *path, const char *field);

/* Adds the links on the way and the end, with no check. */
void planner_add(struct planner *planner, enum view_kind kind, const struct route *route);
void planner_add_links(struct planner *planner, const struct route *route);

/* Shows a path read-only, if it exists and is safe to show. Returns whether cells can see it. */
bool planner_show(struct planner *planner, const char *path);

/*
 * The same for a path that is written in `file`, which planner_read() gave. A relative path is
 * taken from `base`. The path's secrets are hidden.
 */
bool planner_show_named_in(struct planner *planner, const char *file, const char *base,
                           const char *path);

/* The folders of the operating system. Ends in NULL. */
extern const char *const system_paths[];
