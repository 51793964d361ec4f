#include "supervisor/session/sharing.h"

#include <inttypes.h>
#include <string.h>

#include "common/alloc.h"

static bool
agrees(const struct session_options *options, const struct json *fields,
       const struct path_lookup *lookup, const struct session *other, struct buf *why)
{
	const struct session_options *model = &other->options;

	if (json_is_given(json_get(fields, "memory_mb")) && model->memory_mb &&
	    options->memory_mb > model->memory_mb)
		return fail(why, "its memory_mb is %" PRIu64 ", which no sharer may exceed",
		            model->memory_mb);
	if (json_bool(json_get(fields, "durable"), false) && !other->ops->is_remote &&
	    !settings.is_durable)
		return fail(why, "is not durable");
	/* Only a durable supervisor is sure to have the secrets' values, and it checks them. */
	if (!other->ops->is_remote &&
	    !network_agrees(fields, &model->network, &model->launch.hosts, why))
		return false;
	return session_options_agree(model, fields, path_lookup_first(&lookup->workspace), why) &&
	       path_lookup_agrees(lookup, model, why);
}

/* A Python kernel's own environment holds for the other languages too. */
static const char *
python_of(const struct session_options *model)
{
	const struct template_key *key = &model->template_key;

	if (model->access.python || key->language != LANGUAGE_PYTHON)
		return model->access.python;
	return key->interpreter[0] == '/' && !model->has_default_interpreter ? key->interpreter
	                                                                     : NULL;
}

enum error_code
sharing_plan(struct session_options *options, const struct json *fields,
             const struct path_lookup *lookup, const struct session *other, struct buf *why)
{
	const struct session_options *model = &other->options;
	struct access own = options->access;
	struct buf difference = {0};

	if (backend_of(options->kernel) || backend_of(model->kernel)) {
		fail(why, "a session on a backend cannot share a sandbox");
		return ERROR_UNSUPPORTED;
	}
	if (!agrees(options, fields, lookup, other, &difference)) {
		fail(why, "the sandbox is that of the session \"%s\", and that %s", other->name,
		     buf_string(&difference));
		buf_free(&difference);
		return ERROR_EXISTS;
	}

	char *cwd = xstrdup(options->launch.cwd ?: model->launch.cwd);

	launch_free(&options->launch);
	launch_copy(&options->launch, &model->launch);
	replace_string(&options->launch.cwd, cwd);
	access_copy(&options->access, &model->access);
	replace_string(&options->access.python, xstrdup(own.python ?: python_of(model)));
	if (own.path)
		replace_string(&options->access.path, xstrdup(own.path));
	access_free(&own);
	network_free(&options->network);
	network_copy(&options->network, &model->network);
	if (options->untrusted > model->untrusted)
		strlist_free(&options->network.approved);
	free(options->documents.filter);
	options->documents = model->documents;
	options->documents.filter = xstrdup(model->documents.filter);
	if (!json_is_given(json_get(fields, "memory_mb")))
		options->memory_mb = model->memory_mb;
	session_options_describe(options, fields);
	return session_options_add_placeholders(options, why);
}

void
sharing_pass_taint(struct session *session, const struct session *from)
{
	struct json *seen = json_try(from->options.stored, strlen(from->options.stored));

	sharing_raise_taint(session, seen);
	json_free(seen);
}

void
sharing_join(struct session *session, struct session *other)
{
	session->next_sharer = other->next_sharer;
	other->next_sharer = session;
	sharing_pass_taint(session, session);
	sharing_pass_taint(session, other);
}

void
sharing_leave(struct session *session)
{
	struct session *before = session;

	while (before->next_sharer != session)
		before = before->next_sharer;
	before->next_sharer = session->next_sharer;
	session->next_sharer = session;
}

static void
raise_taint(struct session *session, const struct json *seen)
{
	if (session_options_raise_taint(&session->options, seen) && !session->ops->is_remote &&
	    session->ops->reconsider)
		session->ops->reconsider(session);
}

void
sharing_raise_taint(struct session *session, const struct json *seen)
{
	struct session *other;

	raise_taint(session, seen);
	FOREACH_SHARER (other, session)
		raise_taint(other, seen);
}
