/* The settings in force: the defaults, then cellar.conf(5), then the flags. */
#pragma once

#include "common/strlist.h"
#include "protocol/languages.h"
#include "supervisor/config/backends.h"
#include "supervisor/config/grants.h"
#include "supervisor/config/options.h"

#define MAX_KERNELS 256

enum sandbox_mode {
	SANDBOX_AUTO,
	SANDBOX_STRICT,
	SANDBOX_OFF
};

/* Indexed by enum sandbox_mode, and ending in NULL. */
extern const char *const sandbox_mode_names[];

#define DEFAULT_KEPT_FILES_MB 512

struct kernel_settings {
	char *name;
	const struct language *language;
	char *interpreter; /* an absolute path, or a name to look for on PATH; NULL for the usual */
	struct strlist preload;
	char *backend; /* NULL for local */
};

/* A limit or a time of 0 is none. */
struct settings {
	char *file; /* the file that was read, or NULL */
	char *home;
	const char *relay_folder; /* on a backend: where the first session's files stay */
	bool is_durable;          /* see remote/durable.h */
	bool is_remote; /* the client is a supervisor, which handles expiry and permissions */

	int64_t max_output;
	double timeout;
	double grace;
	double idle_timeout;
	double orphan_timeout;
	int64_t max_sessions;
	int64_t memory_mb;
	int64_t processes;
	int64_t tmp_mb;
	int64_t kept_files_mb;
	int64_t documents_mb;

	char *grants_folder;
	struct grants grants;
	int64_t approval_ttl_ms;
	int64_t download_mb;
	double download_timeout;

	unsigned sandbox; /* an enum sandbox_mode */
	struct strlist read_only, hidden;
	bool hide_secrets;
	struct strlist pass_env;

	struct kernel_settings *kernels;
	size_t kernel_count;
	struct backend_settings *backends;
	size_t backend_count;
};

/* A reload replaces these, so keep no pointer into them. */
extern struct settings settings;

/*
 * Reads the configuration and the grants, and creates nothing. After a failure, `loaded` is empty.
 */
bool settings_load(const struct options *options, struct settings *loaded, struct buf *why);
void settings_free(struct settings *loaded);

/* Only for use during loading, since it moves the other kernels. */
struct kernel_settings *settings_add_kernel(struct settings *loaded, const char *name,
                                            const struct language *language);

/* These give NULL for a name that is not there. */
struct kernel_settings *settings_find_kernel(const struct settings *loaded, const char *name);
struct backend_settings *settings_find_backend(const struct settings *loaded, const char *name);
