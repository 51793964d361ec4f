/* `hello`: the version, the features and the limits of this supervisor. */
#include "protocol/json_write.h"
#include "protocol/variables.h"
#include "supervisor/config/settings.h"
#include "supervisor/daemon/daemon.h"
#include "supervisor/net/request.h"
#include "supervisor/session/request_type.h"

static const char *const features[] = {"stream",
                                       "stdin",
                                       "queries",
                                       "display",
                                       "background",
                                       "snapshots",
                                       "fork",
                                       "checkpoints",
                                       "durable",
                                       "documents",
                                       "host_functions",
                                       "tools",
                                       "backends",
                                       "languages",
                                       "interrupt_kill",
                                       "undo_steps",
                                       "copy_threads",
                                       "flow",
                                       "abandon",
                                       "read",
                                       "write",
                                       "share",
                                       "gpu",
                                       "trusted",
                                       "python",
                                       "inherit",
                                       "repository",
                                       "hide_nested_env",
                                       "cwd",
                                       "ipython",
                                       "comm",
                                       "listen",
                                       "private_files",
                                       "errno",
                                       "immediate",
                                       "folders",
                                       "track_files",
                                       "undo_files",
                                       "changes",
                                       "isolate",
                                       "merge",
                                       "spawn",
                                       "send",
                                       "resize",
                                       "signal",
                                       "pipe",
                                       "forward",
                                       "allow_hosts",
                                       "secrets"};

static void
handle(struct request *request)
{
	struct buf *out = response_begin(request);

	json_put_integer(out, "protocol", PROTOCOL_VERSION);
	daemon_put_identity(out);
	json_open(out, "features", '[');
	for (size_t i = 0; i < COUNT_OF(features); i++)
		json_put_string(out, NULL, features[i]);
	json_close(out, ']');
	json_put_integer(out, "max_output", settings.max_output);
	json_put_integer(out, "max_frame_bytes", (int64_t)max_frame_bytes(settings.max_output));
	json_open(out, "kernels", '[');
	for (size_t i = 0; i < settings.kernel_count; i++)
		json_put_string(out, NULL, settings.kernels[i].name);
	json_close(out, ']');
	languages_put(out);
	json_open(out, "inherited", '[');
	for (enum variable_use use = VARIABLE_ALWAYS; use < VARIABLE_USES; use++)
		for (const char *const *name = variable_names(use); *name; name++)
			json_put_string(out, NULL, *name);
	json_close(out, ']');
	response_end(request);
}

REQUEST_TYPE(hello, .roles = ROLE_CLIENT | ROLE_ADMIN, .handle = handle);
