/* The hint for a notebook that expects to run in its own folder, as it does in Jupyter. */
#include <string.h>
#include <unistd.h>

#include "client/hints/diagnosis.h"
#include "common/alloc.h"
#include "common/path.h"

static bool
has_entry(const char *folder, const char *name, const char *suffix)
{
	char *path = xasprintf("%s/%s%s", folder, name, suffix);
	bool found = access(path, F_OK) == 0;

	free(path);
	return found;
}

static bool
is_only_in(const char *folder, const char *cwd, const char *name, const char *suffix)
{
	return *name && has_entry(folder, name, suffix) && !has_entry(cwd, name, suffix);
}

/* The relative name that would be found from `folder`, for free(3); or NULL. */
static char *
find_missed(const struct symptom *symptom, const char *folder, const char *cwd)
{
	const char *name = symptom->name;

	if (symptom->kind == SYMPTOM_NO_MODULE) {
		char *module = xstrndup(name, strcspn(name, "."));

		if (is_only_in(folder, cwd, module, ".py") || is_only_in(folder, cwd, module, "/"))
			return module;
		free(module);
		return NULL;
	}
	/* Many libraries make a name absolute before they open it. */
	if (*name == '/' && path_is_within(name, cwd))
		name += strlen(cwd) + strspn(name + strlen(cwd), "/");
	if (symptom->kind != SYMPTOM_NO_FILE || *name == '/')
		return NULL;
	if (is_only_in(folder, cwd, name, ""))
		return xstrdup(name);

	/* A file that is being made lacks only its folder. */
	char *parent = xstrndup(name, basename(name) - name);

	if (is_only_in(folder, cwd, parent, ""))
		return parent;
	free(parent);
	return NULL;
}

bool
diagnose_cwd(struct diagnosis *diagnosis, const struct symptom *symptom, const char *notebook)
{
	if (!notebook || diagnosis->needs_proof)
		return false;
	const char *cwd = diagnosis_cwd(diagnosis);
	char *folder = path_parent(notebook), *missed = find_missed(symptom, folder, cwd);
	bool found = missed;

	if (found)
		diagnosis_add(diagnosis, "cwd", folder, "%s is beside %s, but cells start in %s",
		              missed, basename(notebook), cwd);
	free(missed);
	free(folder);
	return found;
}
