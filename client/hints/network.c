/* Hints for a connection that failed. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "client/hints/diagnosis.h"
#include "common/file.h"

#define MAX_TABLE_BYTES (4 * MIB)

/* A row has the local address, the remote one and the state. 0A is "listening". */
static bool
is_listed(const char *table, const char *any_address, long port)
{
	struct buf text = {0};
	char row[64];

	snprintf(row, sizeof(row), ":%04lX %s:0000 0A ", port, any_address);
	/* If the table cannot be read, the server may be there. */
	bool found = file_read(table, MAX_TABLE_BYTES, &text)
	                 ? strstr(buf_string(&text), row) != NULL
	                 : errno != ENOENT;

	buf_free(&text);
	return found;
}

static bool
host_listens_on(const char *port)
{
	long number = strtol(port, NULL, 10);

	return is_listed("/proc/net/tcp", "00000000", number) ||
	       is_listed("/proc/net/tcp6", "00000000000000000000000000000000", number);
}

static void
blame_localhost(struct diagnosis *diagnosis, const char *port)
{
	bool can_tell = *port && !diagnosis->is_discreet;

	if (can_tell && host_listens_on(port))
		diagnosis_add(diagnosis, "network", "host",
		              "cells have their own localhost, and cannot reach your port %s",
		              port);
	else if (!can_tell && !diagnosis->needs_proof)
		diagnosis_add(diagnosis, "network", "host",
		              "if that server runs outside the sandbox, cells cannot reach it: "
		              "they have their own localhost");
}

/* No flag gives an isolated fork a network. */
static void
blame_isolation(struct diagnosis *diagnosis, const struct symptom *symptom)
{
	if (symptom->kind == SYMPTOM_NO_NETWORK)
		diagnosis_add(
		    diagnosis, NULL, NULL,
		    "an isolated fork never has a network; download what it needs before forking");
	else if (!diagnosis->needs_proof)
		diagnosis_add(diagnosis, NULL, NULL,
		              "an isolated fork has its own localhost, and cannot reach even its "
		              "parent's servers; start the server in the fork");
}

void
diagnose_network(struct diagnosis *diagnosis, const struct symptom *symptom)
{
	if (diagnosis_is_isolated(diagnosis)) {
		blame_isolation(diagnosis, symptom);
		return;
	}
	if (!json_equals(json_get(diagnosis->opened, "network"), "none"))
		return;
	if (symptom->kind == SYMPTOM_NO_NETWORK)
		diagnosis_add(diagnosis, "network", "host", "cells have no network");
	else
		blame_localhost(diagnosis, symptom->name);
}
