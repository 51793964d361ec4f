/*
 * A plan is all that the host's files decide about a kernel: what its sandbox shows, what its
 * template sees, and their variables. A plan never changes once it is made.
 */
#pragma once

#include "protocol/launch.h"
#include "protocol/view.h"
#include "supervisor/plan/access.h"
#include "supervisor/plan/template_key.h"

/* Tells a Python where the caches are that its sandboxed warm-up has built. */
#define CACHE_VARIABLE "CELLAR_CACHE"
#define SANDBOX_CACHE "/.cellar/cache"

/* The launch's `folder` and `managed` play no part. */
struct plan_request {
	const struct template_key *key;
	const struct launch *launch;
	const struct access *access;
};

struct plan {
	unsigned references;
	struct view view;              /* simplified; without the session's own folders */
	struct strlist files;          /* for a new home: see struct setup */
	struct strlist variables;      /* NAME=VALUE, that a worker sets itself */
	struct strlist home_variables; /* the same, with values that follow the session's $HOME */
	struct strlist guards;         /* JSON objects, for the `open` */
	struct strlist secret_links;   /* links that have a secret's name */
	struct strlist covered;     /* the host's files that their namesakes in /.cellar replace */
	struct strlist git_folders; /* that cells can write, or could make */

	struct view template_view;
	struct strlist argv, env;
	char *template_id;  /* equal for plans that may share a template */
	char *template_cwd; /* or NULL */
	char *cache;        /* the folder that a warm-up may fill; or NULL */
	bool is_direct;     /* no template can start this kernel */
	bool is_exposed;    /* a cell can have written the template's code */

	char *identity; /* of the files that the view shows */
	char *digest;   /* of all the above */
	struct buf stamps;
	struct buf mount_stamps; /* of the paths that mounts restrict */
};

/* How a forked job passes a plan back. Decoding gives a plan with one reference. */
void plan_encode(struct plan *plan, struct buf *out);
struct plan *plan_decode(const char *text, size_t len);

/* Notes the files whose replacement would undo a mount of the simplified view. May wait. */
void plan_stamp_mounts(const struct plan *plan, struct buf *stamps);

/* Both accept NULL. The first returns its argument. */
struct plan *plan_retain(struct plan *plan);
void plan_release(struct plan *plan);

/* A request that owns its parts, and is known by bytes that are equal for equal requests. */
struct kept_request {
	struct plan_request request;
	struct template_key key;
	struct launch launch;
	struct access access;
	struct buf name;
};

void plan_request_name(const struct plan_request *request, struct buf *name);

/* `kept` must not move afterwards. */
void kept_request_init(struct kept_request *kept, const struct plan_request *request);
bool kept_request_has_name(const struct kept_request *kept, const struct buf *name);
void kept_request_free(struct kept_request *kept);
