/* Loads grants, and decides calls by them. See docs/grants.md. Only the loading does I/O. */
#pragma once

#include "common/strlist.h"

#define MAX_GRANTS 4096

/* What grants call a session's private folders, wherever its cells see them. */
#define SESSION_TMP "/tmp"
#define SESSION_SHM "/dev/shm"
#define SESSION_HOME "~"

enum grant_mode {
	GRANT_AUTO,
	GRANT_ASK,
	GRANT_DENY,
	GRANT_NONE, /* only in a ruling */
};

enum taint {
	TAINT_PUBLIC,
	TAINT_PRIVATE,
	TAINT_SECRET
};

/* Indexed by the enumeration, and ending in NULL. */
extern const char *const taint_names[];

/* What an `open` may need a grant for. */
enum need {
	NEED_WORKSPACE,
	NEED_NETWORK,
	NEED_INTERPRETER,
	NEED_GPU,
	NEEDS
};

extern const char *const pseudo_tools[NEEDS];

/* TAINT_PUBLIC for NULL, and TAINT_SECRET for a name that is not known. */
enum taint taint_named(const char *name);

struct grant {
	char *file; /* NULL for a built-in grant */
	char *tool;
	unsigned mode, max_taint, result_class;
	bool untrusted;
	struct strlist paths; /* canonical, or relative to the workspace: "" is that itself */
	struct strlist session_paths; /* normalized, and in one of the SESSION_ folders */
	struct strlist hosts;
};

struct grants {
	struct grant *items;
	size_t count;
	bool is_built_in;
};

/* The access that a call asks for. */
struct claim {
	const char *tool;
	bool writes_or_sends;
	const char *path;         /* canonical; or NULL */
	const char *named_path;   /* as it was before links were followed; or NULL */
	const char *in_workspace; /* `path`, relative to the workspace; or NULL */
	const char *named_in_workspace;
	const char *host; /* or NULL */
	enum taint taint;
	bool has_seen_untrusted;

	/* For a file in a private folder, in place of the paths above; else NULL. */
	const char *session_path, *named_session_path;
};

struct ruling {
	enum grant_mode mode;
	const struct grant *grant; /* the deciding grant, or NULL */
	enum taint result_class;
	bool untrusted;
	bool can_ask; /* a grant that matches says `ask`, even if a closer one decides */
};

/* Loads the folder's *.conf and *.toml files, or for a NULL folder the built-in grants. */
bool grants_load(const char *folder, struct grants *grants, struct buf *why);
void grants_free(struct grants *grants);

/*
 * An interpreter's path as grants know it, for free(3). A link that is the program itself is not
 * followed: it is what tells a virtual environment from the Python that it was made with.
 */
char *grants_name_interpreter(const char *path);

/* Whether its tool is a pseudo-tool. */
bool grant_is_for_open(const struct grant *grant);

/*
 * Whether a normalized path, which cells see in the private `folder`, means the host's file to a
 * tool. It does if a tool's `paths` name it within that folder, or if no grant has `session_paths`.
 */
bool grants_mean_host(const struct grants *grants, const char *path, const char *folder);

struct ruling grants_rule(const struct grants *grants, const struct claim *claim);
