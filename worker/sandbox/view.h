/* What a session may see of the file system: one list, which mounts or Landlock then enforce. */
#pragma once

#include "protocol/launch.h"

/* Of two entries with one path, the later kind wins. */
enum view_kind {
	VIEW_LINK,    /* a symbolic link on the way to something that is shown */
	VIEW_MISSING, /* the first missing part of a shown path; only while composing */
	VIEW_WRITABLE,
	VIEW_GUARDED, /* read-only and fixed in place, where a workspace shows it; may be a link */
	VIEW_READ_ONLY,
	VIEW_HIDDEN,
};

struct view_entry {
	enum view_kind kind;
	char *path;   /* canonical, as cells see it */
	char *source; /* a link's target, or else the canonical path on the host */
	const struct view_entry *within; /* the nearest ancestor entry, or NULL */
};

/* Parents come before their children, and no entry is without effect. */
struct view {
	struct view_entry *entries;
	size_t count;
	int documents; /* a mount for mounts_build() to attach, and close; or -1 */
};

/* Once in a template, for all its sessions: finds what in /etc not everybody may read. */
void view_survey(void);

/* `needed` are the interpreter's paths. The session's folders must exist. */
bool view_compose(const struct launch *launch, const struct policy *policy,
                  const struct strlist *needed, int documents, struct view *view, struct buf *why);
void view_free(struct view *view);

/*
 * Opens with O_PATH, following no link, since a cell may have planted one. A final link is opened
 * itself.
 */
int view_open(const char *path);
