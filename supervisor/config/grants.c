#include "supervisor/config/grants.h"

#include <stdint.h>
#include <string.h>

#include "common/path.h"

const char *const taint_names[] = {"public", "private", "secret", NULL};
const char *const pseudo_tools[NEEDS] = {"open_workspace", "open_network", "open_interpreter",
                                         "open_gpu"};

enum taint
taint_named(const char *name)
{
	enum taint taint = TAINT_PUBLIC;

	while (name && taint < TAINT_SECRET && strcmp(taint_names[taint], name) != 0)
		taint++;
	return taint;
}

/* The fit functions rate how closely a constraint matches: 0 is no match, and more is closer. */
static size_t
fit_list(const struct strlist *paths, const char *absolute, const char *relative)
{
	size_t best = 0;

	for (size_t i = 0; i < paths->count; i++) {
		const char *folder = paths->items[i],
		           *subject = folder[0] == '/' ? absolute : relative;

		if (!subject || (folder[0] && !path_is_within(subject, folder)))
			continue;
		const char *rest = subject + strlen(folder);

		/* The less of the path that is left over, the closer. */
		best = MAX(best, SIZE_MAX / 4 - strlen(rest + (*rest == '/')));
	}
	return best;
}

static size_t
fit_path(const struct grant *grant, const char *path, const char *in_workspace,
         const char *session_path)
{
	return session_path ? fit_list(&grant->session_paths, session_path, session_path)
	                    : fit_list(&grant->paths, path, in_workspace);
}

static size_t
fit_host(const struct grant *grant, const char *host)
{
	size_t best = 0;

	for (size_t i = 0; host && i < grant->hosts.count; i++) {
		const char *pattern = grant->hosts.items[i];

		if (strcmp(pattern, host) == 0)
			best = SIZE_MAX / 4;
		else if (starts_with(pattern, "*.") && ends_with(host, pattern + 1))
			best = MAX(best, strlen(pattern));
	}
	return best;
}

static size_t
fit(const struct grant *grant, const struct claim *claim)
{
	size_t by_path = fit_path(grant, claim->path, claim->in_workspace, claim->session_path);
	size_t by_host = fit_host(grant, claim->host);
	bool has_paths = grant->paths.count > 0 || grant->session_paths.count > 0;
	bool denies = grant->mode == GRANT_DENY;

	/* All of the host's network would include a host that is denied. */
	if (denies && !claim->host && grant->hosts.count > 0 && grant_is_for_open(grant))
		by_host = 1;
	/* A denial applies to the path before and after links are followed, and at any taint. */
	if (denies && !by_path)
		by_path = fit_path(grant, claim->named_path, claim->named_in_workspace,
		                   claim->named_session_path);
	if (strcmp(grant->tool, claim->tool) != 0 || (!denies && claim->taint > grant->max_taint) ||
	    (has_paths && !by_path) || (grant->hosts.count > 0 && !by_host))
		return 0;
	/* Permission to fetch a URL is not permission to write anywhere. */
	if (!denies && claim->host && !by_path && !claim->in_workspace && !grant_is_for_open(grant))
		return 0;
	return 1 + by_path + by_host;
}

bool
grant_is_for_open(const struct grant *grant)
{
	for (enum need need = 0; need < NEEDS; need++)
		if (strcmp(grant->tool, pseudo_tools[need]) == 0)
			return true;
	return false;
}

bool
grants_mean_host(const struct grants *grants, const char *path, const char *folder)
{
	bool has_session_paths = false;

	for (size_t i = 0; i < grants->count; i++) {
		const struct grant *grant = &grants->items[i];

		has_session_paths |= grant->session_paths.count > 0;
		for (size_t j = 0; !grant_is_for_open(grant) && j < grant->paths.count; j++)
			if (path_is_within(grant->paths.items[j], folder) &&
			    path_is_within(path, grant->paths.items[j]))
				return true;
	}
	return !has_session_paths;
}

struct ruling
grants_rule(const struct grants *grants, const struct claim *claim)
{
	struct ruling ruling = {.mode = GRANT_NONE};
	size_t best = 0;

	for (size_t i = 0; i < grants->count; i++) {
		const struct grant *grant = &grants->items[i];
		size_t closeness = fit(grant, claim);

		if (!closeness)
			continue;
		if (grant->mode == GRANT_DENY)
			return (struct ruling){GRANT_DENY, .grant = grant};
		ruling.result_class = MAX(ruling.result_class, grant->result_class);
		ruling.untrusted |= grant->untrusted;
		ruling.can_ask |= grant->mode == GRANT_ASK;
		if (closeness > best || (closeness == best && grant->mode == GRANT_ASK)) {
			best = closeness;
			ruling.mode = grant->mode;
			ruling.grant = grant;
		}
	}
	if (ruling.mode == GRANT_AUTO && claim->has_seen_untrusted && claim->writes_or_sends)
		ruling.mode = GRANT_ASK;
	return ruling;
}
