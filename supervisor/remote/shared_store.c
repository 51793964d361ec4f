#include "supervisor/remote/shared_store.h"

#include "supervisor/base/helper_call.h"
#include "supervisor/session/catalog.h"
#include "supervisor/session/deletion.h"
#include "supervisor/session/options.h"

static bool
takes_checkpoint(const struct request *request)
{
	return request->type == REQUEST_CHECKPOINT ||
	       (request->type == REQUEST_SNAPSHOT && request_flag(request, "files")) ||
	       (request->type == REQUEST_CLOSE && request_flag(request, "keep"));
}

static void
note_fork(const struct session *parent, const struct request *request, const struct json *response)
{
	bool has_succeeded = response && !reply_code(response);
	const char *name = has_succeeded ? json_string(json_get(response, "session"))
	                                 : request_string(request, "name");
	struct session_options options;

	/* An unnamed one whose name we never learn is left for the next start. */
	if (!name)
		return;
	session_options_copy(&options, &parent->options);
	opening_make_managed(&options);
	/* A refusal is nearly always true, and then the name has to be free at once. */
	if (has_succeeded || !response)
		catalog_note(name, options.opening);
	if (!has_succeeded)
		catalog_recheck(name, options.opening);
	session_options_free(&options);
}

void
shared_store_note_answer(const struct relay *relay, const struct request *request,
                         const struct json *response)
{
	const struct session *session = relay->session;
	bool has_succeeded = response && !reply_code(response);
	/* Either may come after the commit. */
	bool is_in_doubt = !response || reply_code(response) == ERROR_STORAGE_FAILED;

	if (!relay->kind->shares_our_store || !(has_succeeded || is_in_doubt))
		return;
	if (takes_checkpoint(request))
		catalog_note(session->name, session->options.opening);
	else if (request->type == REQUEST_CLOSE && has_succeeded)
		catalog_forget(session->name);
	else if (request->type == REQUEST_CLOSE && !session->is_named)
		deletion_start(session->name, NULL, NULL);
	else if (request->type == REQUEST_FORK && request_string(request, "checkpoint"))
		note_fork(session, request, response);
}

void
shared_store_note_end(const struct relay *relay)
{
	const struct session *session = relay->session;

	if (relay->kind->shares_our_store && (session->is_named || catalog_find(session->name)))
		catalog_recheck(session->name, session->options.opening);
}
