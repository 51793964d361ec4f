#include "supervisor/config/settings.h"

#include <string.h>
#include <sys/stat.h>

#include "common/alloc.h"
#include "common/path.h"
#include "protocol/caps.h"
#include "protocol/places.h"
#include "supervisor/config/settings_file.h"

struct settings settings;

const char *const sandbox_mode_names[] = {"auto", "strict", "off", NULL};

struct kernel_settings *
settings_find_kernel(const struct settings *loaded, const char *name)
{
	for (size_t i = 0; i < loaded->kernel_count; i++)
		if (strcmp(loaded->kernels[i].name, name) == 0)
			return &loaded->kernels[i];
	return NULL;
}

struct kernel_settings *
settings_add_kernel(struct settings *loaded, const char *name, const struct language *language)
{
	loaded->kernels =
	    xreallocarray(loaded->kernels, loaded->kernel_count + 1, sizeof(*loaded->kernels));
	loaded->kernels[loaded->kernel_count] =
	    (struct kernel_settings){xstrdup(name), .language = language};
	return &loaded->kernels[loaded->kernel_count++];
}

struct backend_settings *
settings_find_backend(const struct settings *loaded, const char *name)
{
	for (size_t i = 0; i < loaded->backend_count; i++)
		if (strcmp(loaded->backends[i].name, name) == 0)
			return &loaded->backends[i];
	return NULL;
}

static void
apply_flags(const struct options *options, struct settings *loaded)
{
	struct kernel_settings *python = settings_find_kernel(loaded, DEFAULT_KERNEL);

	if (options->home)
		replace_string(&loaded->home, path_absolute(NULL, options->home));
	if (options->max_output)
		loaded->max_output = options->max_output;
	if (options->sandbox >= 0)
		loaded->sandbox = options->sandbox;
	if (options->python)
		replace_string(&python->interpreter, strchr(options->python, '/')
		                                         ? path_absolute(NULL, options->python)
		                                         : xstrdup(options->python));
	if (options->preload) {
		char *names = xstrdup(options->preload);

		for (char *space = names; (space = strchr(space, ' '));)
			*space = ',';
		strlist_free(&python->preload);
		strlist_split(&python->preload, names, strlen(names), ',');
		free(names);
	}
}

static char *
choose_file(const struct options *options)
{
	if (options->config)
		return xstrdup(options->config);

	char *usual = places_config(options->home);
	struct stat status;

	/* A dangling link is a fault to report, and does not select the defaults. */
	if (usual && lstat(usual, &status) < 0)
		replace_string(&usual, NULL);
	return usual;
}

bool
settings_load(const struct options *options, struct settings *loaded, struct buf *why)
{
	*loaded = (struct settings){
	    .file = choose_file(options),
	    .max_output = DEFAULT_MAX_OUTPUT,
	    .timeout = 900,
	    .grace = 2,
	    .idle_timeout = 3600,
	    .orphan_timeout = 3600,
	    .is_durable = options->mode == MODE_HOLD,
	    .is_remote = options->mode == MODE_HOLD || options->relay,
	    .relay_folder = options->relay,
	    .max_sessions = 4096,
	    .approval_ttl_ms = 900000,
	    .download_mb = 4096,
	    .download_timeout = 3600,
	    .processes = 512,
	    .tmp_mb = 2048,
	    .kept_files_mb = DEFAULT_KEPT_FILES_MB,
	    .documents_mb = 512,
	    .sandbox = SANDBOX_AUTO,
	    .hide_secrets = true,
	};
	for (size_t i = 0; i < language_count; i++)
		settings_add_kernel(loaded, languages[i].name, &languages[i]);
	if ((loaded->file && !settings_file_read(loaded, why)) ||
	    !grants_load(loaded->relay_folder ? NULL : loaded->grants_folder, &loaded->grants,
	                 why)) {
		settings_free(loaded);
		return false;
	}
	apply_flags(options, loaded);
	return true;
}

void
settings_free(struct settings *loaded)
{
	for (size_t i = 0; i < loaded->kernel_count; i++) {
		free(loaded->kernels[i].name);
		free(loaded->kernels[i].interpreter);
		free(loaded->kernels[i].backend);
		strlist_free(&loaded->kernels[i].preload);
	}
	for (size_t i = 0; i < loaded->backend_count; i++)
		backend_free(&loaded->backends[i]);
	free(loaded->backends);
	free(loaded->kernels);
	free(loaded->file);
	free(loaded->home);
	free(loaded->grants_folder);
	grants_free(&loaded->grants);
	strlist_free(&loaded->read_only);
	strlist_free(&loaded->hidden);
	strlist_free(&loaded->pass_env);
	*loaded = (struct settings){0};
}
