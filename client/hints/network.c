/* Hints for a connection that failed. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "client/hints/diagnosis.h"
#include "client/hints/hosts.h"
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
	if (symptom->kind != SYMPTOM_REFUSED)
		diagnosis_add(
		    diagnosis, NULL, NULL,
		    "an isolated fork never has a network; download what it needs before forking");
	else if (!diagnosis->needs_proof)
		diagnosis_add(diagnosis, NULL, NULL,
		              "an isolated fork has its own localhost, and cannot reach even its "
		              "parent's servers; start the server in the fork");
}

/* Only a sandbox with a network namespace can have a proxy. */
static void
blame_no_network(struct diagnosis *diagnosis)
{
	char *host = hosts_guess(buf_string(&diagnosis->errors), buf_string(&diagnosis->output));

	if (json_equals(json_get(diagnosis->opened, "isolation"), "namespaces"))
		diagnosis_add(diagnosis, "allow_hosts", host ?: "HOST", "cells have no network");
	else
		diagnosis_add(diagnosis, "network", "host", "cells have no network");
	free(host);
}

static bool
has_network_guard(const struct diagnosis *diagnosis)
{
	JSON_FOREACH (guard, diagnosis->guards)
		if (json_equals(json_get(guard, "kind"), "network"))
			return true;
	return false;
}

static bool
has_proxy(const struct diagnosis *diagnosis)
{
	return json_first(json_get(diagnosis->opened, "allow_hosts")) ||
	       json_first(json_get(diagnosis->opened, "secrets"));
}

void
diagnose_network(struct diagnosis *diagnosis, const struct symptom *symptom)
{
	if (diagnosis_is_isolated(diagnosis)) {
		blame_isolation(diagnosis, symptom);
		return;
	}
	if (!json_equals(json_get(diagnosis->opened, "network"), "none") ||
	    has_network_guard(diagnosis))
		return;
	if (symptom->kind == SYMPTOM_REFUSED)
		blame_localhost(diagnosis, symptom->name);
	else if (!has_proxy(diagnosis))
		blame_no_network(diagnosis);
	else if (symptom->kind == SYMPTOM_NO_NETWORK && !diagnosis->needs_proof)
		diagnosis_add(
		    diagnosis, "network", "host",
		    "cells reach the allowed hosts only through the proxy in https_proxy, "
		    "which that program did not use");
}
