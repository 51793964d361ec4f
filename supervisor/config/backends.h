/* The [backend.NAME] sections. Their keys are checked here, and interpreted by helpers. */
#pragma once

#include "protocol/ini_file.h"

#define MAX_BACKENDS 256
#define LOCAL_BACKEND "local"

struct backend_settings {
	char *name;
	char *type;
	char *command; /* the helper, for the type `command` */
	struct strlist sync;
	struct strlist variables; /* CELLAR_BACKEND_KEY=VALUE */
};

/* A file is read twice, since what a key means depends on a `type` that may follow it. */
bool backend_read_type(struct backend_settings *backend, const struct ini_entry *entry,
                       struct buf *why);
bool backend_read_key(struct backend_settings *backend, const struct ini_entry *entry,
                      struct buf *why);

/* After both passes: whether the backend has every key that its type needs. */
bool backend_check(const struct backend_settings *backend, struct buf *why);

#define BACKEND_DIGEST_SIZE 65

/*
 * A hash in hex of the keys that a helper gets, in any order. The hash is stored: see undeleted.h.
 */
void backend_digest(const struct backend_settings *backend, char hex[BACKEND_DIGEST_SIZE]);

void backend_free(struct backend_settings *backend);

enum backend_value {
	BACKEND_TEXT,
	BACKEND_PATH,
	BACKEND_PROGRAM, /* a path, or a name on PATH */
	BACKEND_LIST,
};

/* A key of one type of backend, beyond `type` and `sync`. A name of "*" stands for any. */
struct backend_key {
	const char *type, *name;
	enum backend_value kind;
	bool required;
	const char *const *choices; /* or NULL */
};

extern const char *const backend_types[];
extern const struct backend_key backend_keys[];
extern const size_t backend_key_count;
