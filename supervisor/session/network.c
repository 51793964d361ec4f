#include "supervisor/session/network.h"

#include <string.h>

#include "common/alloc.h"
#include "protocol/hosts.h"
#include "protocol/json_write.h"
#include "protocol/variables.h"
#include "supervisor/config/settings.h"
#include "supervisor/plan/digest.h"

/* A shorter value may be a word that some path has too. */
#define MIN_DISTINCT_BYTES 12

#define REOPEN "close it with --keep and open it again, which loses its variables and processes"

#define SECRETS_SHAPE                                                                              \
	"\"secrets\" must be an array of objects with \"name\", \"value\" and \"hosts\""

bool
network_is_named(const struct json *fields)
{
	return json_first(json_get(fields, "allow_hosts")) ||
	       json_first(json_get(fields, "secrets"));
}

static const char *
text_of(const struct json *value)
{
	return json_is_text(value) && strlen(json_string(value)) == json_length(value)
	           ? json_string(value)
	           : NULL;
}

/* The proxy reaches a private address only if that is named, and "localhost" is a name for one. */
static bool
add_rule(struct strlist *rules, const char *text, struct buf *why)
{
	struct endpoint rule;

	if (!host_rules_add(rules, text, why))
		return false;
	if (!host_rule_parse(text, &rule) || strcmp(rule.host, "localhost") != 0)
		return true;
	return host_rules_add(rules, ENDPOINT_TEXT((&(struct endpoint){"127.0.0.1", rule.port})),
	                      why);
}

static bool
read_hosts(const struct json *hosts, struct strlist *own, struct strlist *rules, struct buf *why)
{
	JSON_FOREACH (host, hosts) {
		if (!text_of(host))
			return fail(why, "a host must be a string, such as \"example.org\"");
		if (!add_rule(own, text_of(host), why) || !add_rule(rules, text_of(host), why))
			return false;
	}
	return true;
}

static const struct secret *
find_secret(const struct network *network, const char *name)
{
	for (size_t i = 0; i < network->secret_count; i++)
		if (strcmp(network->secrets[i].name, name) == 0)
			return &network->secrets[i];
	return NULL;
}

static struct secret *
add_secret(struct network *network, const char *name, const char *value)
{
	network->secrets = xgrow(network->secrets, network->secret_count, sizeof(struct secret));
	network->secrets[network->secret_count] =
	    (struct secret){xstrdup(name), .value = xstrdup(value)};
	return &network->secrets[network->secret_count++];
}

static bool
read_secret(const struct json *row, struct network *network, struct strlist *rules, struct buf *why)
{
	const struct json *name = json_get(row, "name"), *value = json_get(row, "value"),
	                  *hosts = json_get(row, "hosts");
	const char *checked = json_string(value) ?: "absent";

	JSON_FOREACH (member, row)
		if (member != name && member != value && member != hosts)
			return fail(why, SECRETS_SHAPE);
	if (!text_of(name) || (json_is_given(value) && !json_is_text(value)))
		return fail(why, SECRETS_SHAPE);
	if (!secret_check(text_of(name), checked, json_length(value) ?: strlen(checked), why))
		return false;
	if (variable_use(text_of(name)) != VARIABLE_WITHHELD)
		return fail(why, "%s cannot be a secret, since the sandbox sets that variable",
		            text_of(name));
	if (find_secret(network, text_of(name)))
		return fail(why, "the secret %s is given twice; give it once, with all its hosts",
		            text_of(name));
	if (network->secret_count == MAX_SECRETS)
		return fail(why, "a session may have at most %d secrets", MAX_SECRETS);
	if (json_type(hosts) != JSON_ARRAY || !json_first(hosts))
		return fail(why, "the secret %s needs \"hosts\": an array of those that may get it",
		            text_of(name));
	return read_hosts(hosts, &add_secret(network, text_of(name), json_string(value))->hosts,
	                  rules, why);
}

bool
network_read(const struct json *fields, struct network *network, struct strlist *rules,
             struct buf *why)
{
	const struct json *secrets = json_get(fields, "secrets");

	*network = (struct network){0};
	if (!read_hosts(json_get(fields, "allow_hosts"), &network->allowed, rules, why))
		return false;
	if (json_is_given(secrets) && json_type(secrets) != JSON_ARRAY)
		return fail(why, SECRETS_SHAPE);
	JSON_FOREACH (row, secrets)
		if (!read_secret(row, network, rules, why))
			return false;
	return true;
}

bool
network_check_fields(const struct json *fields, struct buf *why)
{
	struct network network;
	struct strlist rules = {0};
	bool ok = network_read(fields, &network, &rules, why);

	/* The main supervisor passes a stored secret on to a durable supervisor without a value. */
	for (size_t i = 0; ok && !settings.is_remote && i < network.secret_count; i++)
		ok = network.secrets[i].value ||
		     fail(why, "the secret %s needs a \"value\"", network.secrets[i].name);
	if (ok && rules.count > 0 && json_equals(json_get(fields, "network"), "host"))
		ok = fail(why,
		          "with the host's network every host can be reached, and no secret can "
		          "be kept: give --allow-host and --secret without --network host");
	network_free(&network);
	strlist_free(&rules);
	return ok;
}

enum error_code
network_check(const struct launch *launch, bool is_on_backend, struct buf *why)
{
	if (launch->hosts.count == 0 ||
	    (launch->isolation == ISOLATION_NAMESPACES && !is_on_backend))
		return ERROR_NONE;
	fail(why,
	     "\"allow_hosts\" and \"secrets\" need the namespaces sandbox, and this session %s",
	     is_on_backend ? "is on a backend; use a local kernel, or --network host"
	     : launch->isolation == ISOLATION_NONE
	         ? "has no sandbox; open it without --trusted or --sandbox off"
	         : "has Landlock's" SEE_RUNBOOK("no-sandbox"));
	return ERROR_UNSUPPORTED;
}

/* From the name alone, so that a file which has it still works in a resumed session. */
static char *
placeholder_of(const struct secret *secret)
{
	char *text = digest_of(secret->name, strlen(secret->name));

	replace_string(&text, xasprintf("cellar-secret-%s", text));
	return text;
}

static bool
check_unseen(const struct secret *secret, const struct strlist *env, struct buf *why)
{
	for (size_t i = 0; i < env->count; i++) {
		const char *entry = env->items[i], *value = strchr(entry, '=') + 1;

		if (strlen(secret->value) < MIN_DISTINCT_BYTES
		        ? strcmp(value, secret->value) == 0
		        : strstr(value, secret->value) != NULL)
			return fail(
			    why,
			    "cells would see the secret %s in the variable %.*s; leave that out "
			    "of --env and pass_env",
			    secret->name, (int)(value - 1 - entry), entry);
	}
	return true;
}

bool
network_add_placeholders(const struct network *network, struct strlist *env,
                         const struct strlist *more, struct buf *why)
{
	for (size_t i = 0; i < network->secret_count; i++) {
		const struct secret *secret = &network->secrets[i];

		if (!secret->value)
			continue;
		if (!check_unseen(secret, env, why) || !check_unseen(secret, more, why))
			return false;
		char *placeholder = placeholder_of(secret);

		strlist_set_variable(env, secret->name, placeholder);
		free(placeholder);
	}
	return true;
}

void
network_approve(struct network *network, const char *rule)
{
	if (!strlist_contains(&network->approved, rule))
		strlist_add(&network->approved, rule);
}

bool
network_needs_authority(const struct network *network)
{
	for (size_t i = 0; i < network->secret_count; i++)
		if (network->secrets[i].value)
			return true;
	return false;
}

static const char *
first_missing(const struct strlist *wanted, const struct strlist *actual)
{
	for (size_t i = 0; i < wanted->count; i++)
		if (!strlist_contains(actual, wanted->items[i]))
			return wanted->items[i];
	return NULL;
}

static bool
secret_agrees(const struct secret *wanted, const struct secret *actual, struct buf *why)
{
	const char *host;

	if (!actual || (wanted->value && !actual->value))
		return fail(why, "was opened without the secret %s", wanted->name);
	if ((host = first_missing(&wanted->hosts, &actual->hosts)))
		return fail(why, "its secret %s is not for %s", wanted->name, host);
	return !wanted->value || strcmp(wanted->value, actual->value) == 0 ||
	       fail(why, "its secret %s has another value", wanted->name);
}

bool
network_agrees(const struct json *fields, const struct network *network,
               const struct strlist *rules, struct buf *why)
{
	struct network wanted;
	struct strlist named = {0};
	bool ok = network_read(fields, &wanted, &named, why);
	const char *host = first_missing(&wanted.allowed, rules);

	if (ok && host)
		ok = fail(why, "was not opened to reach %s", host);
	for (size_t i = 0; ok && i < wanted.secret_count; i++)
		ok = secret_agrees(&wanted.secrets[i], find_secret(network, wanted.secrets[i].name),
		                   why);
	if (!ok)
		fail(why, "; to change that, " REOPEN);
	network_free(&wanted);
	strlist_free(&named);
	return ok;
}

/* Leaves the object open. */
static void
begin_secret(struct buf *out, const struct secret *secret)
{
	json_open(out, NULL, '{');
	json_put_string(out, "name", secret->name);
	json_put_strings(out, "hosts", &secret->hosts);
}

void
network_put(struct buf *out, const struct network *network)
{
	json_put_strings(out, "allow_hosts", &network->allowed);
	json_open(out, "secrets", '[');
	for (size_t i = 0; i < network->secret_count; i++) {
		begin_secret(out, &network->secrets[i]);
		json_close(out, '}');
	}
	json_close(out, ']');
}

void
network_put_guards(struct buf *out, const struct network *network)
{
	for (size_t i = 0; i < network->secret_count; i++) {
		const struct secret *secret = &network->secrets[i];

		if (secret->value)
			continue;
		char *message =
		    xasprintf("the session lacks the secret %s, since a value is never stored; "
		              "to give --secret %s@%s, " REOPEN,
		              secret->name, secret->name, secret->hosts.items[0]);

		json_open(out, NULL, '{');
		json_put_string(out, "kind", "network");
		json_put_string(out, "message", message);
		json_close(out, '}');
		free(message);
	}
}

void
network_put_secret_hosts(struct buf *out, const struct network *network)
{
	struct strlist rules = {0};

	for (size_t i = 0; i < network->secret_count; i++) {
		const struct secret *secret = &network->secrets[i];

		for (const char *rule;
		     secret->value && (rule = first_missing(&secret->hosts, &rules));)
			strlist_add(&rules, rule);
	}
	json_put_strings(out, "hosts", &rules);
	strlist_free(&rules);
}

void
network_put_for_proxy(struct buf *out, const struct network *network)
{
	if (!network_needs_authority(network))
		return;
	json_open(out, "secrets", '[');
	for (size_t i = 0; i < network->secret_count; i++) {
		const struct secret *secret = &network->secrets[i];

		if (!secret->value)
			continue;
		char *placeholder = placeholder_of(secret);

		begin_secret(out, secret);
		json_put_string(out, "value", secret->value);
		json_put_string(out, "placeholder", placeholder);
		json_close(out, '}');
		free(placeholder);
	}
	json_close(out, ']');
	json_open(out, "authority", '{');
	json_put_string(out, "certificate", network->certificate);
	json_put_string(out, "key", network->key);
	json_close(out, '}');
}

void
network_copy(struct network *copy, const struct network *network)
{
	*copy = (struct network){.certificate = xstrdup(network->certificate),
	                         .key = xstrdup(network->key)};
	strlist_add_all(&copy->allowed, &network->allowed);
	strlist_add_all(&copy->approved, &network->approved);
	for (size_t i = 0; i < network->secret_count; i++) {
		const struct secret *secret = &network->secrets[i];

		strlist_add_all(&add_secret(copy, secret->name, secret->value)->hosts,
		                &secret->hosts);
	}
}

void
network_free(struct network *network)
{
	for (size_t i = 0; i < network->secret_count; i++) {
		free(network->secrets[i].name);
		free(network->secrets[i].value);
		strlist_free(&network->secrets[i].hosts);
	}
	free(network->secrets);
	free(network->certificate);
	free(network->key);
	strlist_free(&network->allowed);
	strlist_free(&network->approved);
	*network = (struct network){0};
}
