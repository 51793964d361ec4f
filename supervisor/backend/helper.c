#include "supervisor/backend/helper.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/exit_status.h"
#include "common/fd.h"
#include "common/path.h"
#include "common/random.h"
#include "supervisor/backend/undeleted.h"
#include "supervisor/base/subprocess.h"
#include "supervisor/config/settings.h"
#include "supervisor/plan/environment.h"
#include "supervisor/plan/exposure.h"
#include "supervisor/plan/route.h"

#define INSTANCE_PREFIX "cellar-"
#define MAX_LINE_BYTES 1000
#define CLEANUP_OUTPUT_BYTES 600 /* to fit in a line of the log */
#define OPERATION_SECONDS 3600
#define TERM_SECONDS 2

/*
 * The clean-up process. Its arguments are NOTE BACKEND DIGEST COMMAND... Output goes to a file,
 * since a write to a pipe would kill the process once the supervisor has died.
 */
static const char cleanup_script[] =
    "note=$1 backend=$2 digest=$3; shift 3\n"
    "while read -r line; do CELLAR_SANDBOX_ID=$line; done\n"
    "export CELLAR_SANDBOX_ID\n"
    "destroy() { \"$@\" destroy || return; [ ! -e \"$note\" ] || rm -f \"$note\"; exit 0; }\n"
    "trap : TERM\n"
    "destroy \"$@\"\n"
    "status=$?\n"
    "[ ! -s \"$note\" ] && (umask 077; mkdir -p \"${note%/*}\" &&\n"
    "    printf '%s\\n' " UNDELETED_VERSION " \"$backend\" \"$digest\" \"$CELLAR_SANDBOX_ID\" \\\n"
    "    >\"$note\") || exit $status\n"
    "for pause in 30 60 120 300 600 1800 3600 7200 14400 28800 28800; do\n"
    "    sleep $pause && [ -e \"$note\" ] || exit\n"
    "    destroy \"$@\"\n"
    "done >/dev/null 2>&1 &\n"
    "exit $status";

struct helper_run {
	char *title;
	helper_callback *done;
	void *context;
	struct subprocess process;
	struct strlist unsafe_folders; /* left out of its PATH */
	int output;                    /* a file, or -1 */
	bool is_cleanup; /* outlives the supervisor, so its errors go to `output` too */
};

static size_t count;

size_t
helpers_count(void)
{
	return count;
}

/* PATH without the folders that cells have been able to write, which go to `dropped`. */
static char *
find_safe_path(struct strlist *dropped)
{
	const char *search = getenv("PATH") ?: FALLBACK_PATH;
	struct strlist folders = {0}, kept = {0};
	struct buf joined = {0};

	strlist_split(&folders, search, strlen(search), ':');
	for (size_t i = 0; i < folders.count; i++) {
		struct route route = {0};

		if (folders.items[i][0] == '/') {
			route_follow(folders.items[i], &route);
			strlist_add(route.is_exposed ? dropped : &kept, folders.items[i]);
		}
		route_free(&route);
	}
	exposure_forget();
	strlist_join(&kept, ":", &joined);
	strlist_free(&kept);
	strlist_free(&folders);
	return joined.len > 0 ? buf_take(&joined) : xstrdup("/usr/bin:/bin");
}

void
helper_init(struct helper *helper, const struct backend_settings *backend)
{
	static const char *const empty[] = {"CELLAR_SANDBOX_ID", "CELLAR_SNAPSHOT",
	                                    "CELLAR_WORKSPACE",  "CELLAR_HIDDEN",
	                                    "CELLAR_READ_ONLY",  "CELLAR_GPU"};
	char *bin = path_in_prefix("bin"), *prefix = path_parent(bin);

	*helper = (struct helper){.backend = xstrdup(backend->name), .instance = INSTANCE_PREFIX};
	random_hex(helper->instance + strlen(INSTANCE_PREFIX),
	           sizeof(helper->instance) - strlen(INSTANCE_PREFIX));
	backend_digest(backend, helper->digest);
	if (backend->command) {
		strlist_add(&helper->command, backend->command);
	} else {
		strlist_add(&helper->command,
		            access("/usr/bin/python3", X_OK) == 0 ? "/usr/bin/python3" : "python3");
		strlist_add(&helper->command, "-I");
		strlist_adopt(&helper->command, path_in_prefix("lib/cellar/backends/main.py"));
	}
	strlist_add_all(&helper->variables, &backend->variables);
	for (size_t i = 0; i < COUNT_OF(empty); i++)
		helper_set(helper, empty[i], NULL);
	helper_set(helper, "CELLAR_INSTANCE", helper->instance);
	helper_set(helper, "CELLAR_NETWORK", "none");
	helper_set(helper, "CELLAR_MEMORY_MB", "0");
	helper_set(helper, "CELLAR_SANDBOX", sandbox_mode_names[settings.sandbox]);
	helper_set(helper, "CELLAR_PREFIX", prefix);
	free(prefix);
	free(bin);
}

void
helper_set(struct helper *helper, const char *variable, const char *value)
{
	strlist_set_variable(&helper->variables, variable, value ?: "");
}

void
helper_free(struct helper *helper)
{
	free(helper->backend);
	strlist_free(&helper->command);
	strlist_free(&helper->variables);
}

const char *
helper_errors(struct helper_run *run)
{
	return subprocess_output(&run->process);
}

/* For free(3). `output` is what on_ended() has read of the output file. */
static char *
describe_end(struct helper_run *run, const char *output)
{
	const char *errors = run->is_cleanup ? output : subprocess_output(&run->process);
	size_t len = strlen(errors);

	if (run->process.fault == SUBPROCESS_NOT_STARTED)
		return xasprintf("its helper cannot be run: %s",
		                 strerror(run->process.start_error));
	while (len > 0 && errors[len - 1] == '\n')
		len--;
	if (len > 0 && !run->process.fault)
		return xstrndup(errors, len);
	char *how = subprocess_describe_end(&run->process);

	if (len > 0)
		replace_string(&how, xasprintf("%s: %.*s", how, (int)len, errors));
	return how;
}

static void
on_ended(struct subprocess *process)
{
	struct helper_run *run = CONTAINER_OF(process, struct helper_run, process);
	char output[MAX_LINE_BYTES + 1] = "";
	struct helper_result result = {exit_status_code(process->status), .line = output};

	/* A clean-up process's error is at the end of its output. */
	off_t size = run->is_cleanup && run->output >= 0 ? lseek(run->output, 0, SEEK_END) : 0;

	if (run->output >= 0 &&
	    pread(run->output, output, MAX_LINE_BYTES, MAX(size - CLEANUP_OUTPUT_BYTES, 0)) < 0)
		output[0] = '\0';
	char *how = describe_end(run, output), *message = xasprintf("%s: %s", run->title, how);

	if (run->unsafe_folders.count > 0 &&
	    (strstr(how, strerror(ENOENT)) || strstr(how, "not found")))
		replace_string(
		    &message,
		    xasprintf("%s (%s is left out of its PATH, since cells have been able "
		              "to write there)" SEE_RUNBOOK("exposed"),
		              message, run->unsafe_folders.items[0]));
	output[strcspn(output, "\r\n")] = '\0';
	result.message = message;
	if (result.status != 0)
		result.code =
		    result.status == HELPER_UNSUPPORTED ? ERROR_UNSUPPORTED : ERROR_BACKEND_FAILED;
	fd_close(&run->output);
	count -= !run->is_cleanup;
	if (run->done)
		run->done(run->context, &result);
	subprocess_clear(process);
	free(message);
	free(how);
	strlist_free(&run->unsafe_folders);
	free(run->title);
	free(run);
}

void
helper_release_cleanup(struct helper_run *run, int *input)
{
	fd_close(input);
	subprocess_set_deadline(&run->process, OPERATION_SECONDS);
}

void
helper_cancel(struct helper_run *run)
{
	subprocess_kill(&run->process);
}

void
helper_abandon(struct helper_run *run)
{
	run->done = NULL;
	helper_cancel(run);
}

static struct helper_run *
create(const struct helper *helper, const char *operation, helper_callback *done, void *context)
{
	struct helper_run *run = xcalloc(1, sizeof(*run));

	*run = (struct helper_run){xasprintf("backend %s, %s", helper->backend, operation), done,
	                           context, .output = -1};
	subprocess_init(&run->process, on_ended);
	run->process.kills_group = true;
	run->process.grace = TERM_SECONDS;
	return run;
}

/* `in` or `out` is -1, with errno, if that descriptor could not be made. Takes over `argv`. */
static void
launch(struct helper_run *run, const struct helper *helper, struct strlist *argv, int in, int out)
{
	const int fds[] = {in, out, run->is_cleanup ? out : SUBPROCESS_OUTPUT};
	char *search = find_safe_path(&run->unsafe_folders);
	char *program = path_find_program_in(argv->items[0], search);
	struct strlist env = {0};

	strlist_add_all(&env, &helper->variables);
	strlist_set_variable(&env, "PATH", search);
	if (program)
		replace_string(&argv->items[0], program);
	for (char **entry = environ; *entry; entry++)
		if (!strlist_find_variable(&env, *entry) &&
		    !starts_with(*entry, "CELLAR_BACKEND_") &&
		    !starts_with(*entry, "NOTIFY_SOCKET="))
			strlist_add(&env, *entry);
	if (in >= 0 && out >= 0)
		subprocess_spawn(&run->process,
		                 &(struct spawn){argv->items, env.items, fds, COUNT_OF(fds),
		                                 .orphan_signal = run->is_cleanup ? 0 : SIGTERM});
	else
		subprocess_fail(&run->process);
	count += !run->is_cleanup;
	free(search);
	strlist_free(&env);
	strlist_free(argv);
}

struct helper_run *
helper_run(const struct helper *helper, const char *operation, const struct buf *input,
           helper_callback *done, void *context)
{
	struct helper_run *run = create(helper, operation, done, context);
	int in = fd_of_memory(input ? input->data : NULL, input ? input->len : 0);
	struct strlist argv = {0};

	strlist_add_all(&argv, &helper->command);
	strlist_add(&argv, operation);
	run->output = fd_of_memory(NULL, 0);
	launch(run, helper, &argv, in, run->output);
	fd_close(&in);
	subprocess_set_deadline(&run->process, OPERATION_SECONDS);
	return run;
}

struct helper_run *
helper_connect(const struct helper *helper, int *socket, helper_callback *done, void *context)
{
	struct helper_run *run = create(helper, "connect", done, context);
	struct strlist argv = {0};
	int pair[2] = {-1, -1};

	strlist_add_all(&argv, &helper->command);
	strlist_add(&argv, "connect");
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) == 0 &&
	    !fd_set_nonblocking(pair[0]))
		fd_close(&pair[1]);
	launch(run, helper, &argv, pair[1], pair[1]);
	fd_close(&pair[1]);
	if (run->process.fault)
		fd_close(&pair[0]);
	*socket = pair[0];
	return run;
}

struct helper_run *
helper_start_cleanup(const struct helper *helper, int *input, helper_callback *done, void *context)
{
	struct helper_run *run = create(helper, "destroy", done, context);
	struct strlist argv = {0};
	int ends[2] = {-1, -1};

	strlist_add_all(
	    &argv, &(struct strlist){
	               (char *[]){"/bin/sh", "-c", (char *)cleanup_script, "cellar-cleanup"}, 4});
	strlist_adopt(&argv, undeleted_path(helper->instance));
	strlist_add(&argv, helper->backend);
	strlist_add(&argv, helper->digest);
	strlist_add_all(&argv, &helper->command);
	run->is_cleanup = true;
	if (pipe2(ends, O_CLOEXEC) == 0)
		run->output = fd_of_memory(NULL, 0);
	launch(run, helper, &argv, ends[0], run->output);
	fd_close(&ends[0]);
	if (run->process.fault)
		fd_close(&ends[1]);
	*input = ends[1];
	return run;
}
