/* Hints for a connection or a listener that failed. */
#include <errno.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "client/hints/diagnosis.h"
#include "client/hints/hosts.h"
#include "common/alloc.h"
#include "common/file.h"
#include "protocol/hosts.h"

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

/* Only a sandbox with a network namespace can have a proxy. */
static bool
can_have_proxy(const struct diagnosis *diagnosis)
{
	return json_equals(json_get(diagnosis->opened, "isolation"), "namespaces");
}

static void
blame_localhost(struct diagnosis *diagnosis, const char *port)
{
	bool can_tell = *port && !diagnosis->is_discreet;
	char *rule = xasprintf("localhost:%s", *port ? port : "PORT");
	const char *field = can_have_proxy(diagnosis) ? "allow_hosts" : "network";
	const char *value = can_have_proxy(diagnosis) ? rule : "host";

	if (can_tell && host_listens_on(port))
		diagnosis_add(diagnosis, field, value,
		              "cells have their own localhost, and cannot reach your port %s",
		              port);
	else if (!can_tell && !diagnosis->needs_proof)
		diagnosis_add(diagnosis, field, value,
		              "if that server runs outside the sandbox, cells cannot reach it: "
		              "they have their own localhost");
	free(rule);
}

/* No flag gives an isolated fork the host's network. */
static void
blame_isolation(struct diagnosis *diagnosis, const struct symptom *symptom)
{
	if (symptom->kind != SYMPTOM_REFUSED)
		diagnosis_add(diagnosis, NULL, NULL,
		              "an isolated fork reaches only its parent's allowed hosts; download "
		              "what else it needs before forking");
	else if (!diagnosis->needs_proof)
		diagnosis_add(diagnosis, NULL, NULL,
		              "an isolated fork has its own localhost, and cannot reach even its "
		              "parent's servers; start the server in the fork");
}

static void
blame_no_network(struct diagnosis *diagnosis)
{
	char *host = hosts_guess(buf_string(&diagnosis->errors), buf_string(&diagnosis->output));

	if (can_have_proxy(diagnosis))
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
	if (has_network_guard(diagnosis))
		return;
	if (diagnosis_is_isolated(diagnosis)) {
		blame_isolation(diagnosis, symptom);
		return;
	}
	if (!json_equals(json_get(diagnosis->opened, "network"), "none"))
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

static void
blame_rules(struct diagnosis *diagnosis, const struct json *rules, const char *port)
{
	struct endpoint rule;

	JSON_FOREACH (text, rules)
		if (host_rule_parse(json_string(text) ?: "", &rule) &&
		    rule.port >= IPPORT_RESERVED && (!*port || strtol(port, NULL, 10) == rule.port))
			diagnosis_add(
			    diagnosis, NULL, NULL,
			    "the allowed host %s takes the port %u in the sandbox; if that is "
			    "the server's port, give it another%s",
			    json_string(text), rule.port,
			    rule.host[0] == '*' || strcmp(rule.host, "localhost") == 0 ||
			            strcmp(rule.host, "127.0.0.1") == 0
			        ? ""
			        : ", or bind it to 127.0.0.1");
}

void
diagnose_taken_port(struct diagnosis *diagnosis, const char *port)
{
	if (diagnosis->needs_proof)
		return;
	blame_rules(diagnosis, json_get(diagnosis->opened, "allow_hosts"), port);
	JSON_FOREACH (secret, json_get(diagnosis->opened, "secrets"))
		blame_rules(diagnosis, json_get(secret, "hosts"), port);
}
