#include "client/hints/hints.h"

#include <string.h>
#include <unistd.h>

#include "client/hints/diagnosis.h"
#include "client/render.h"
#include "common/alloc.h"
#include "protocol/json_write.h"
#include "protocol/variables.h"

/* The cause of a failure is near the end of the output. */
#define EXAMINED_BYTES (16 * KIB)
#define EXAMINED_BYTES_OF_SUCCESS (2 * KIB)

/* Appends what it has examined to `seen`. */
static void
examine(struct symptoms *found, struct buf *seen, const struct json *text, size_t limit,
        bool may_be_code)
{
	size_t len = MIN(json_length(text), limit);
	struct buf plain = {0};

	if (len == 0)
		return;
	render_bytes(&plain, json_string(text) + json_length(text) - len, len);
	for (size_t i = 0; i < plain.len; i++)
		plain.data[i] = plain.data[i] ?: ' ';
	symptoms_find(found, buf_string(&plain), may_be_code);
	buf_printf(seen, "%s\n", buf_string(&plain));
	buf_free(&plain);
}

static bool
has_gpu(void)
{
	static const char *const devices[] = {"/dev/nvidiactl", "/dev/kfd", "/dev/dxg"};
	const char *chosen = getenv("CUDA_VISIBLE_DEVICES");

	for (size_t i = 0; i < COUNT_OF(devices); i++)
		if (access(devices[i], F_OK) == 0)
			return true;
	return chosen && *chosen && *chosen != '-';
}

static void
diagnose_gpu(struct diagnosis *diagnosis)
{
	if (json_bool(json_get(diagnosis->opened, "gpu"), true))
		return;
	if (diagnosis->is_discreet)
		diagnosis_add(diagnosis, "gpu", NULL,
		              "if this machine has a GPU, cells do not see it");
	else if (has_gpu())
		diagnosis_add(diagnosis, "gpu", NULL, "cells do not see this machine's GPUs");
}

static bool
is_passed_on(const struct diagnosis *diagnosis, const char *name)
{
	static const char *const always[] = {"HOME", "USER", "LOGNAME", "TMPDIR",
	                                     "LANG", "PWD",  NULL};

	return equals_any(name, always) || variable_use(name) == VARIABLE_ALWAYS ||
	       strlist_find_variable(&diagnosis->asked->env, name);
}

static void
diagnose_variable(struct diagnosis *diagnosis, const struct symptom *symptom)
{
	const char *name = symptom->name;
	bool is_doubtful = diagnosis->needs_proof && symptom->kind == SYMPTOM_MAYBE_VARIABLE;

	if (strpbrk(name, "=*?[") || is_passed_on(diagnosis, name))
		return;
	if (diagnosis->is_discreet && !is_doubtful)
		diagnosis_add(diagnosis, "env", name,
		              "if the user has a variable %s, cells do not get it", name);
	else if (!diagnosis->is_discreet && getenv(name))
		diagnosis_add(diagnosis, "env", name, "cells do not get your variable %s", name);
}

/* The keeper makes other renames work, by moving the folder to the fork's own layer first. */
static void
diagnose_rename(struct diagnosis *diagnosis)
{
	if (diagnosis_is_isolated(diagnosis) && !diagnosis->needs_proof)
		diagnosis_add(
		    diagnosis, NULL, NULL,
		    "an isolated fork cannot rename an inherited folder if it holds a hidden or "
		    "read-only path, if kernel.yama.ptrace_scope is 2 or more, or if the program "
		    "is not dumpable; use mv or shutil.move, which copy it");
}

static void
diagnose(struct diagnosis *diagnosis, const struct symptom *symptom)
{
	/* Neither a backend nor an older supervisor says what cells see of this machine. */
	bool knows_files = json_first(json_get(diagnosis->opened, "shown"));

	if (symptom->kind == SYMPTOM_NO_NETWORK || symptom->kind == SYMPTOM_NO_INDEX ||
	    symptom->kind == SYMPTOM_REFUSED)
		diagnose_network(diagnosis, symptom);
	else if (symptom->kind == SYMPTOM_PORT_TAKEN)
		diagnose_taken_port(diagnosis, symptom->name);
	else if (symptom->kind == SYMPTOM_NO_GPU)
		diagnose_gpu(diagnosis);
	else if (symptom->kind == SYMPTOM_CROSS_DEVICE)
		diagnose_rename(diagnosis);
	else if (symptom->kind == SYMPTOM_NO_ROOT)
		diagnosis_add(diagnosis, NULL, NULL,
		              "cells cannot become root or install system packages, but they see "
		              "those that are installed outside the sandbox");
	else if (symptom->kind == SYMPTOM_NO_PROFILE)
		diagnosis_add(
		    diagnosis, NULL, NULL,
		    "cells do not read the shell's start-up files; they use the environment "
		    "and the versions that were active when Cellar's command was started");
	else if (symptom->kind == SYMPTOM_NO_VARIABLE || symptom->kind == SYMPTOM_MAYBE_VARIABLE)
		diagnose_variable(diagnosis, symptom);
	else if (knows_files && symptom->kind == SYMPTOM_NO_MODULE)
		diagnose_module(diagnosis, symptom->name);
	else if (knows_files && symptom->kind == SYMPTOM_NO_REPOSITORY)
		diagnose_repository(diagnosis);
	else if (knows_files && symptom->kind == SYMPTOM_NO_COMMAND)
		diagnose_command(diagnosis, symptom->name);
	else if (knows_files && !starts_with(symptom->name, "/var/lib/apt") &&
	         !starts_with(symptom->name, "/var/lib/dpkg"))
		diagnose_file(diagnosis, symptom);
}

struct json *
hints_find(const struct hint_context *context, const struct json *response)
{
	const struct json *error = response_error(response);
	struct diagnosis diagnosis = {context->asked, context->opened,
	                              .guards = json_get(response, "guards"),
	                              .is_discreet = context->is_discreet};
	size_t limit = error ? EXAMINED_BYTES : EXAMINED_BYTES_OF_SUCCESS;
	struct symptoms found = {0};
	struct json *hints = NULL;
	bool is_confined = !json_equals(json_get(context->opened, "isolation"), "none");

	if (!json_get(response, "exit_code") || !(is_confined || context->notebook))
		return NULL;
	examine(&found, &diagnosis.errors, json_get(error, "traceback"), limit, true);
	examine(&found, &diagnosis.errors, json_get(error, "message"), limit, false);
	examine(&found, &diagnosis.errors, json_get(response, "stderr"), limit, false);

	size_t complaints = found.count;

	examine(&found, &diagnosis.output, json_get(response, "stdout"), limit, !error);
	for (size_t i = 0; i < found.count; i++) {
		diagnosis.needs_proof = !error && i >= complaints;
		if (!diagnose_cwd(&diagnosis, &found.items[i], context->notebook) && is_confined)
			diagnose(&diagnosis, &found.items[i]);
	}
	if (diagnosis.remedies.count > 0) {
		json_close(&diagnosis.hints, ']');
		hints = json_try(diagnosis.hints.data, diagnosis.hints.len);
	}
	symptoms_free(&found);
	strlist_free(&diagnosis.remedies);
	buf_free(&diagnosis.hints);
	buf_free(&diagnosis.errors);
	buf_free(&diagnosis.output);
	return hints;
}
