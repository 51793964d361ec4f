/* What the files of this folder share, as they turn a cell's symptoms into hints. */
#pragma once

#include "client/hints/hints.h"
#include "client/hints/symptoms.h"

#define MAX_HINTS 4

struct diagnosis {
	const struct open_request *asked;
	const struct json *opened;
	const struct json *guards;
	struct buf errors, output; /* the parts of the cell's texts that were examined */
	bool is_discreet;
	bool needs_proof; /* the symptom may be mere text, such as a file that a cell printed */

	struct strlist remedies; /* those given, so that none is given twice */
	struct buf hints;        /* a JSON array that is still open */
};

/* The remedy is a field of `open`, or NULL for none. A NULL value is true. */
void diagnosis_add(struct diagnosis *diagnosis, const char *field, const char *value,
                   const char *format, ...) PRINTF_LIKE(4);

/* The folder that cells start in. */
const char *diagnosis_cwd(const struct diagnosis *diagnosis);

/* Where a path leads, by the links that the reader may know of. For free(3). */
char *diagnosis_follow(const struct diagnosis *diagnosis, const char *path);

/* Whether the workspace is a temporary one, and so no folder of the user's. */
bool diagnosis_is_managed(const struct diagnosis *diagnosis);

/* Whether the session is an isolated fork, or shares the sandbox of one. */
bool diagnosis_is_isolated(const struct diagnosis *diagnosis);

/* Whether what the cell has missed is in the notebook's folder. If so, the hint is given. */
bool diagnose_cwd(struct diagnosis *diagnosis, const struct symptom *symptom, const char *notebook);

void diagnose_file(struct diagnosis *diagnosis, const struct symptom *symptom);
void diagnose_command(struct diagnosis *diagnosis, const char *name);
void diagnose_module(struct diagnosis *diagnosis, const char *name);
void diagnose_repository(struct diagnosis *diagnosis);
void diagnose_network(struct diagnosis *diagnosis, const struct symptom *symptom);

/* `port` is "" if the program did not name it. */
void diagnose_taken_port(struct diagnosis *diagnosis, const char *port);
