#include "supervisor/backend/helper.h"

#include <errno.h>
#include <ev.h>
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
#include "common/spawn.h"
#include "supervisor/backend/undeleted.h"
#include "supervisor/base/child.h"
#include "supervisor/base/deadline.h"
#include "supervisor/config/settings.h"

#define INSTANCE_PREFIX "cellar-"
#define MAX_LINE_BYTES 1000
#define CLEANUP_WORDS_BYTES 600 /* so that a line of the log has room for them */
#define OPERATION_SECONDS 3600
#define TERM_SECONDS 2

/*
 * NOTE BACKEND DIGEST COMMAND...
 * What it says goes to a file, since we may be dead, and a write to our pipe would then kill it.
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
	ev_child child;
	struct deadline deadline;
	int output;       /* a file, or -1 */
	bool outlives_us; /* so its errors go to `output` too */
	bool is_cancelled;
	int start_error;
	struct last_words last_words;
};

static size_t count;

size_t
helpers_count(void)
{
	return count;
}

static void
add_program(struct strlist *command, const char *name)
{
	strlist_adopt(command, path_find_program(name) ?: xstrdup(name));
}

void
helper_init(struct helper *helper, const struct backend_settings *backend)
{
	static const char *const empty[] = {"CELLAR_SANDBOX_ID", "CELLAR_SNAPSHOT",
	                                    "CELLAR_WORKSPACE", "CELLAR_HIDDEN",
	                                    "CELLAR_READ_ONLY"};
	char *bin = path_in_prefix("bin"), *prefix = path_parent(bin);

	*helper = (struct helper){.backend = xstrdup(backend->name), .instance = INSTANCE_PREFIX};
	random_hex(helper->instance + strlen(INSTANCE_PREFIX),
	           sizeof(helper->instance) - strlen(INSTANCE_PREFIX));
	backend_digest(backend, helper->digest);
	if (backend->command) {
		add_program(&helper->command, backend->command);
	} else {
		add_program(&helper->command,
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
helper_last_words(struct helper_run *run)
{
	return last_words_text(&run->last_words);
}

static void
finish(struct helper_run *run, int wait_status)
{
	char line[MAX_LINE_BYTES + 1] = "", *how;
	struct helper_result result = {run->start_error ? 1 : exit_status_code(wait_status),
	                               .line = line};

	/* Of a clean-up process's output, it is the end that says what went wrong. */
	off_t size = run->outlives_us && run->output >= 0 ? lseek(run->output, 0, SEEK_END) : 0;

	if (run->output >= 0 &&
	    pread(run->output, line, MAX_LINE_BYTES, MAX(size - CLEANUP_WORDS_BYTES, 0)) > 0 &&
	    run->outlives_us)
		buf_add_string(&run->last_words.text, line);
	line[strcspn(line, "\r\n")] = '\0';
	if (run->start_error)
		how = xasprintf("its helper cannot be run: %s", strerror(run->start_error));
	else
		how = *helper_last_words(run) ? xstrdup(helper_last_words(run))
		                              : exit_status_describe(wait_status);
	result.message = xasprintf("%s: %s", run->title, how);
	if (result.status != 0)
		result.code =
		    result.status == HELPER_UNSUPPORTED ? ERROR_UNSUPPORTED : ERROR_BACKEND_FAILED;

	ev_child_stop(EV_DEFAULT, &run->child);
	deadline_stop(&run->deadline);
	fd_close(&run->output);
	count -= !run->outlives_us;
	if (run->done)
		run->done(run->context, &result);
	free((char *)result.message);
	free(how);
	free(run->title);
	last_words_clear(&run->last_words);
	free(run);
}

static void
on_exit_of(struct ev_loop *loop UNUSED, ev_child *child, int events UNUSED)
{
	finish(CONTAINER_OF(child, struct helper_run, child), child->rstatus);
}

static void
set_deadline(struct helper_run *run, double seconds)
{
	if (run->start_error)
		return;
	deadline_set(&run->deadline, seconds);
}

void
helper_let_go(struct helper_run *run, int *cleanup)
{
	fd_close(cleanup);
	set_deadline(run, OPERATION_SECONDS);
}

void
helper_cancel(struct helper_run *run)
{
	if (run->is_cancelled || run->start_error)
		return;
	run->is_cancelled = true;
	child_signal_group(&run->child, SIGTERM);
	set_deadline(run, TERM_SECONDS);
}

void
helper_abandon(struct helper_run *run)
{
	run->done = NULL;
	helper_cancel(run);
}

static void
on_deadline(struct deadline *deadline)
{
	struct helper_run *run = CONTAINER_OF(deadline, struct helper_run, deadline);

	if (run->start_error)
		finish(run, 0);
	else if (run->is_cancelled)
		child_signal_group(&run->child, SIGKILL);
	else
		helper_cancel(run);
}

static struct helper_run *
create(const struct helper *helper, const char *operation, helper_callback *done, void *context)
{
	struct helper_run *run = xcalloc(1, sizeof(*run));

	*run = (struct helper_run){xasprintf("backend %s, %s", helper->backend, operation), done,
	                           context, .output = -1};
	ev_init(&run->child, on_exit_of);
	deadline_init(&run->deadline, on_deadline);
	return run;
}

/* `in` or `out` is -1 if making it failed, with errno. Takes over `argv`. */
static void
launch(struct helper_run *run, const struct helper *helper, struct strlist *argv, int in, int out)
{
	struct strlist env = {0};
	int errors[2] = {-1, -1};
	pid_t pid = -1;
	bool ready =
	    in >= 0 && out >= 0 &&
	    (run->outlives_us || (pipe2(errors, O_CLOEXEC) == 0 && fd_set_nonblocking(errors[0])));

	strlist_add_all(&env, &helper->variables);
	for (char **entry = environ; *entry; entry++)
		if (!strlist_find_variable(&helper->variables, *entry) &&
		    !starts_with(*entry, "CELLAR_BACKEND_") &&
		    !starts_with(*entry, "NOTIFY_SOCKET="))
			strlist_add(&env, *entry);
	if (ready)
		pid = spawn(&(struct spawn){argv->items, env.items,
		                            (int[]){in, out, run->outlives_us ? out : errors[1]}, 3,
		                            run->outlives_us ? 0 : SIGTERM});
	run->start_error = pid < 0 ? errno : 0;
	count += !run->outlives_us;
	fd_close(&errors[1]);
	ev_child_set(&run->child, pid, 0);
	if (pid < 0)
		deadline_set(&run->deadline, DEADLINE_NOW);
	else
		ev_child_start(EV_DEFAULT, &run->child);
	if (errors[0] >= 0)
		last_words_listen(&run->last_words, errors[0]);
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
	set_deadline(run, OPERATION_SECONDS);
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
	if (run->start_error)
		fd_close(&pair[0]);
	*socket = pair[0];
	return run;
}

struct helper_run *
helper_arm(const struct helper *helper, int *cleanup, helper_callback *done, void *context)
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
	run->outlives_us = true;
	if (pipe2(ends, O_CLOEXEC) == 0)
		run->output = fd_of_memory(NULL, 0);
	launch(run, helper, &argv, ends[0], run->output);
	fd_close(&ends[0]);
	if (run->start_error)
		fd_close(&ends[1]);
	*cleanup = ends[1];
	return run;
}
