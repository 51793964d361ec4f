#include "supervisor/plan/network.h"

#include <string.h>
#include <unistd.h>

#include "common/alloc.h"
#include "protocol/json_write.h"
#include "protocol/proxy.h"
#include "protocol/variables.h"

/* With no network, these tools would go on trying for up to a minute before they said so. */
static const char *const retry_variables[] = {"npm_config_fetch_retries", "PIP_RETRIES",
                                              "UV_HTTP_RETRIES", "CARGO_NET_RETRY",
                                              "CONDA_REMOTE_MAX_RETRIES"};

/* Beyond those that a user's own certificates are taken from. */
static const char *const more_certificate_variables[] = {"AWS_CA_BUNDLE", "DENO_CERT",
                                                         "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
                                                         "HTTPLIB2_CA_CERTS", "NIX_SSL_CERT_FILE"};

static void
pass_proxy(struct planner *planner, const char *name, const char *url)
{
	const char *scheme_end = strstr(url, "://"), *user = scheme_end ? scheme_end + 3 : url;
	const char *at_sign = strrchr(user, '@');

	if (strlist_find_variable(&planner->plan->env, name))
		return;
	char *plain = xasprintf("%.*s%s", (int)(user - url), url, at_sign ? at_sign + 1 : user);

	planner_set(planner, name, plain);
	if (at_sign)
		planner_warn(planner, "env", name, "cells get %s without its user and password",
		             name);
	free(plain);
}

/* For a variable that the template need not have, so that it can serve any kind of sandbox. */
static void
set_in_worker(struct planner *planner, const char *name, const char *value)
{
	strlist_set_variable(&planner->plan->variables, name, value);
}

static void
set_default_in_worker(struct planner *planner, const char *name, const char *value)
{
	if (!strlist_find_variable(&planner->plan->env, name))
		set_in_worker(planner, name, value);
}

static void
pass_certificates(struct planner *planner,
                  void (*set)(struct planner *planner, const char *name, const char *value))
{
	planner->needs_grant = planner->access->has_inherit;
	for (const char *const *name = variable_names(VARIABLE_CERTIFICATE); *name; name++) {
		const char *path = planner_variable(planner, *name);

		if (path && (path[0] != '/' || planner->launch->isolation == ISOLATION_NONE ||
		             planner_show(planner, path)))
			set(planner, *name, path);
	}
	planner->needs_grant = false;
}

static void
name_own_certificates(struct planner *planner)
{
	for (const char *const *name = variable_names(VARIABLE_CERTIFICATE); *name; name++)
		if (!ends_with(*name, "_DIR"))
			set_in_worker(planner, *name, SANDBOX_CERTIFICATES);
	for (size_t i = 0; i < COUNT_OF(more_certificate_variables); i++)
		set_in_worker(planner, more_certificate_variables[i], SANDBOX_CERTIFICATES);
	set_default_in_worker(planner, "JAVA_TOOL_OPTIONS",
	                      "-Djavax.net.ssl.trustStore=" SANDBOX_JAVA_CERTIFICATES);
}

/* A host on the loopback that a rule names is reached all the same: see proxy_listeners(). */
static void
name_own_proxy(struct planner *planner)
{
	char own[HOST_SIZE] = "";
	bool has_name = gethostname(own, sizeof(own) - 1) == 0 && own[0];
	char *local = xasprintf("localhost,127.0.0.1,0.0.0.0,::1%s%s", has_name ? "," : "", own);

	for (const char *const *name = variable_names(VARIABLE_PROXY); *name; name++) {
		const char *value = strcasecmp(*name, "no_proxy") == 0 ? local : PROXY_URL;

		/* The user's own proxy, from `env` or `pass_env`, may have a password. */
		if (strlist_find_variable(&planner->plan->env, *name))
			strlist_set_variable(&planner->plan->env, *name, value);
		set_in_worker(planner, *name, value);
	}
	free(local);
}

void
network_prepare(struct planner *planner)
{
	const struct launch *launch = planner->launch;
	bool is_confined = launch->isolation != ISOLATION_NONE;

	if (launch->network) {
		/* It is often a link into /run. */
		if (is_confined)
			planner_show(planner, "/etc/resolv.conf");
		for (const char *const *name = variable_names(VARIABLE_PROXY); *name; name++)
			if (planner_variable(planner, *name))
				pass_proxy(planner, *name, planner_variable(planner, *name));
		pass_certificates(planner, planner_set);
	} else if (launch->hosts.count > 0) {
		/* A laptop replaces these whenever it joins a network. */
		strlist_add(&planner->plan->covered, "/etc/resolv.conf");
		strlist_add(&planner->plan->covered, "/etc/hosts");
		name_own_proxy(planner);
		/* uv would warn at each install that it cannot link from its cache's mount. */
		set_default_in_worker(planner, "UV_LINK_MODE", "copy");
		if (launch->certificates)
			name_own_certificates(planner);
		else
			pass_certificates(planner, set_default_in_worker);
	} else {
		for (size_t i = 0; is_confined && i < COUNT_OF(retry_variables); i++)
			set_default_in_worker(planner, retry_variables[i], "0");
	}
}

/* Returns whether there was any. */
static bool
put_inherited(struct buf *out, const struct access *access, enum variable_use use)
{
	bool has_any = false;

	for (const char *const *name = variable_names(use); *name; name++) {
		char **entry = strlist_find_variable(&access->inherit, *name);

		if (entry)
			json_put_string(out, NULL, *entry);
		has_any |= entry != NULL;
	}
	return has_any;
}

static void
put_own(struct buf *out, enum variable_use use)
{
	for (const char *const *name = variable_names(use); *name; name++) {
		char *entry = xasprintf("%s=%s", *name, getenv(*name) ?: "");

		if (getenv(*name))
			json_put_string(out, NULL, entry);
		free(entry);
	}
}

void
network_put_user_variables(struct buf *out, const struct access *access)
{
	static const enum variable_use uses[] = {VARIABLE_PROXY, VARIABLE_CERTIFICATE};

	json_open(out, "variables", '[');
	for (size_t i = 0; i < COUNT_OF(uses); i++)
		if (!settings.grants.is_built_in || !put_inherited(out, access, uses[i]))
			put_own(out, uses[i]);
	json_close(out, ']');
}
