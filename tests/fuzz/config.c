/* cellar.conf: settings are in range, a refusal has a line, and how it was saved is no matter. */
#include "protocol/caps.h"
#include "protocol/ini_file.h"
#include "protocol/requests.h"
#include "supervisor/config/settings.h"
#include "tests/fuzz/support/fuzz.h"

#define BOM "\xef\xbb\xbf"

static void
describe(const struct settings *loaded, struct buf *out)
{
	const double times[] = {loaded->timeout, loaded->grace, loaded->idle_timeout,
	                        loaded->orphan_timeout, loaded->download_timeout};

	REQUIRE(loaded->max_output >= 1 && loaded->max_output <= LARGEST_MAX_OUTPUT);
	REQUIRE(loaded->max_sessions >= 1 && loaded->memory_mb >= 0);
	REQUIRE(loaded->sandbox <= SANDBOX_OFF && (!loaded->home || loaded->home[0] == '/'));
	for (size_t i = 0; i < COUNT_OF(times); i++) {
		REQUIRE(times[i] >= 0 && times[i] <= INI_MAX_SECONDS);
		buf_printf(out, "%a ", times[i]);
	}
	for (size_t i = 0; i < loaded->read_only.count; i++)
		REQUIRE(loaded->read_only.items[i][0] == '/');
	for (size_t i = 0; i < loaded->kernel_count; i++) {
		const struct kernel_settings *kernel = &loaded->kernels[i];

		REQUIRE(is_valid_name(kernel->name) && kernel->language >= languages &&
		        kernel->language < languages + language_count);
		REQUIRE(!kernel->backend || strcmp(kernel->backend, LOCAL_BACKEND) == 0 ||
		        settings_find_backend(loaded, kernel->backend));
		buf_printf(out, "%s %s ", kernel->name, kernel->interpreter ?: "");
		strlist_pack(&kernel->preload, out);
	}
	for (size_t i = 0; i < loaded->backend_count; i++) {
		REQUIRE(is_valid_name(loaded->backends[i].name) && loaded->backends[i].type);
		strlist_pack(&loaded->backends[i].variables, out);
	}
	strlist_pack(&loaded->read_only, out);
	strlist_pack(&loaded->pass_env, out);
}

/* Appends the settings, or the refusal. */
static void
load(const char *data, size_t len, struct buf *out)
{
	const char *path = scratch_write("cellar.conf", data, len);
	/* A durable supervisor reads no grants, so no folder that the input names is opened. */
	struct options options = {MODE_HOLD, .config = path, .sandbox = -1};
	struct settings loaded;

	if (settings_load(&options, &loaded, out)) {
		REQUIRE(out->len == 0);
		describe(&loaded, out);
		settings_free(&loaded);
	} else {
		REQUIRE(starts_with(buf_string(out), path));
		REQUIRE(strtoul(out->data + strlen(path) + 1, NULL, 10) > 0);
	}
}

static void
save_as_on_windows(const char *data, size_t len, struct buf *out)
{
	if (len < strlen(BOM) || memcmp(data, BOM, strlen(BOM)) != 0)
		buf_add_string(out, BOM);
	for (size_t i = 0; i < len; i++) {
		if (data[i] == '\n' && (i == 0 || data[i - 1] != '\r'))
			buf_add_char(out, '\r');
		buf_add_char(out, data[i]);
	}
}

void
fuzz(const char *data, size_t len)
{
	struct buf first = {0}, second = {0}, saved = {0};

	load(data, len, &first);
	save_as_on_windows(data, len, &saved);
	load(saved.data, saved.len, &second);
	REQUIRE(same_bytes(&first, &second));
	buf_free(&first);
	buf_free(&second);
	buf_free(&saved);
}
