#include "supervisor/remote/shared_store.h"

#include "supervisor/base/helper_call.h"
#include "supervisor/session/catalog.h"

void
shared_store_note_checkpoint(struct remote_session *remote, struct request *request UNUSED,
                             const struct json *response UNUSED)
{
	catalog_note(remote->base.name, remote->base.options.stored);
}

void
shared_store_note_answer(struct remote_session *remote, struct request *request,
                         const struct json *response)
{
	remote_response_handler *note = remote_handler_of(request)->note_stored;
	/* A lost answer, or a failure of the store, may come after the commit. */
	bool may_have_stored =
	    !response || !reply_code(response) || reply_code(response) == ERROR_STORAGE_FAILED;

	if (note && remote->kind->shares_our_store && may_have_stored)
		note(remote, request, response);
}

void
shared_store_note_end(const struct remote_session *remote)
{
	const struct session *session = &remote->base;

	if (remote->kind->shares_our_store && (session->is_named || catalog_find(session->name)))
		catalog_recheck(session->name, session->options.stored);
}
