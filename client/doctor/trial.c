/* The checks that open a trial session. */
#include <string.h>
#include <unistd.h>

#include "client/cell.h"
#include "client/connect.h"
#include "client/console.h"
#include "client/doctor/checks.h"
#include "client/interpreter.h"
#include "common/alloc.h"
#include "common/file.h"
#include "common/path.h"
#include "common/quote.h"
#include "protocol/ini_file.h"
#include "protocol/json_write.h"

#define TRIAL_SECONDS 30
#define APPARMOR_SETTING "/proc/sys/kernel/apparmor_restrict_unprivileged_userns"

#define PYTHON_REMEDY                                                                              \
	"correct that. Cells need CPython 3.10 or later, as python3 on PATH or named by --python"

static bool
note_mode(void *mode, const struct ini_entry *entry, struct buf *why)
{
	return !entry->key || strcasecmp(entry->section, "sandbox") != 0 ||
	       strcmp(entry->key, "mode") != 0 || ini_text(entry, mode, why);
}

/* Asked before any supervisor is started, since a supervisor starts its interpreters at once. */
static bool
is_sandbox_off(const struct doctor_context *context)
{
	char *mode = xstrdup(context->options->flags[FLAG_SANDBOX] ?: context->sandbox_mode);
	char *path = places_config(context->options->flags[FLAG_HOME]);
	struct buf ignored = {0};

	/* check_configuration() reports a file that cannot be read. */
	if (!mode && path)
		(void)ini_file_read(path, note_mode, &mode, &ignored);
	bool is_off = mode && strcasecmp(mode, "off") == 0;

	free(mode);
	free(path);
	buf_free(&ignored);
	return is_off;
}

/* Leaves the session. */
static enum grade
run_cell(struct doctor_context *context, struct session *session, struct finding *finding)
{
	static const char code[] = "print(__import__('sys').version.split()[0], end='')";

	session->timeout = TRIAL_SECONDS;
	context->isolation = xstrdup(text_of(session->opened, "isolation"));

	struct json *response = cell_run(session, &(struct cell){.code = code, strlen(code)});
	bool ok = response && connection_succeeded(&session->connection, response);
	if (ok)
		buf_printf(&finding->text, "%s, version %s, ran a cell",
		           text_of(session->opened, "interpreter"), text_of(response, "stdout"));
	json_free(response);
	session_leave(session);
	return ok ? GRADE_OK : GRADE_FAILED;
}

/* Asks for a session with a managed workspace, and reports nothing. False if it cannot ask. */
static bool
open_elsewhere(const struct options *options, const char *python, struct session *session)
{
	struct buf ignored = {0};

	console_divert(&ignored);
	bool is_connected = connect_for_opening(&session->connection, options, python);

	if (is_connected) {
		struct buf *request = connection_begin(&session->connection, "open");

		if (python)
			json_put_string(request, "interpreter", python);
		session->opened = connection_ask(&session->connection);
		session->name = text_of(session->opened, "session");
	}
	console_divert(NULL);
	buf_free(&ignored);
	return is_connected;
}

/* Passes the failure in `finding` on to the check whose fault it is. */
static enum grade
find_cause(struct doctor_context *context, const char *python, struct finding *finding)
{
	struct session session = {0};
	bool has_asked = open_elsewhere(context->options, python, &session);
	enum grade grade = GRADE_FAILED;

	console_divert(&finding->text);
	if (json_bool(json_get(session.opened, "ok"), false)) {
		context->workspace_failure = buf_take(&finding->text);
		return run_cell(context, &session, finding);
	}
	if (has_error_code(session.opened, ERROR_SANDBOX_FAILED)) {
		context->sandbox_failure = buf_take(&finding->text);
		buf_add_string(&finding->text, "not tried, since there is no sandbox to run it in");
		grade = GRADE_ABSENT;
	}
	if (!has_error_code(session.opened, ERROR_NO_KERNEL))
		finding->remedy = NULL;
	if (has_asked)
		session_leave(&session);
	return grade;
}

enum grade
check_python(struct doctor_context *context, struct finding *finding)
{
	const char *named = context->options->flags[FLAG_PYTHON];
	struct session session;

	/* A cell may have written the interpreter, or what it loads. */
	if (is_sandbox_off(context)) {
		context->isolation = xstrdup("none");
		buf_add_string(&finding->text, "not tried, since it would run outside a sandbox");
		return GRADE_ABSENT;
	}
	finding->remedy = PYTHON_REMEDY;
	if (session_open(&session, context->options, &(struct session_defaults){0})) {
		context->workspace = xstrdup(text_of(session.opened, "workspace"));
		return run_cell(context, &session, finding);
	}
	char *python = named ? interpreter_find(named) : interpreter_activated();
	enum grade grade = named && !python ? GRADE_FAILED : find_cause(context, python, finding);

	free(python);
	return grade;
}

enum grade
check_workspace(struct doctor_context *context, struct finding *finding)
{
	if (context->workspace_failure) {
		buf_add_string(&finding->text, context->workspace_failure);
		finding->remedy =
		    "correct that, or work in another folder: sessions open elsewhere";
		return GRADE_FAILED;
	}
	buf_add_string(&finding->text, context->workspace ?: "not known, since no session opened");
	return context->workspace ? GRADE_OK : GRADE_ABSENT;
}

static void
explain_no_namespaces(struct doctor_context *context, struct finding *finding)
{
	uint64_t is_restricted;

	if (!file_read_number(APPARMOR_SETTING, "", &is_restricted) || !is_restricted) {
		finding->remedy = "allow user namespaces, and the system calls that mount in "
		                  "them" SEE_RUNBOOK("no-sandbox");
		return;
	}
	char *script = path_in_prefix("lib/cellar/apparmor");

	buf_add_string(&finding->text, "\nAppArmor allows user namespaces only to programs that "
	                               "have a profile. To give Cellar one:\n  sudo ");
	quote_word(&finding->text, script);
	buf_add_string(&finding->text, " install");
	finding->remedy = context->supervisor
	                      ? "run that, and then `cellar shutdown`" SEE_RUNBOOK("no-sandbox")
	                      : "run that" SEE_RUNBOOK("no-sandbox");
	free(script);
}

enum grade
check_isolation(struct doctor_context *context, struct finding *finding)
{
	if (context->sandbox_failure) {
		buf_add_string(&finding->text, context->sandbox_failure);
		explain_no_namespaces(context, finding);
		return GRADE_FAILED;
	}
	buf_add_string(&finding->text, context->isolation ?: "not known, since no session opened");
	if (!context->isolation)
		return GRADE_ABSENT;
	if (strcmp(context->isolation, "landlock") == 0) {
		buf_add_string(&finding->text, ", which promises less than namespaces");
		explain_no_namespaces(context, finding);
		return GRADE_WARNING;
	}
	if (strcmp(context->isolation, "none") != 0)
		return GRADE_OK;
	buf_add_string(&finding->text, ": cells can do all that this user can");
	finding->remedy = "leave out --sandbox off, and `mode = off` in the configuration";
	return GRADE_WARNING;
}
