#include "worker/copy/descriptors.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "worker/copy/events.h"
#include "worker/copy/files.h"
#include "worker/copy/isolation.h"
#include "worker/copy/names.h"
#include "worker/copy/pipes.h"
#include "worker/copy/sockets.h"
#include "worker/copy/stale.h"

bool
descriptors_park(void)
{
	int placeholder = events_open_silent();
	bool ok = placeholder >= 0 && files_park_mappings();

	SURVEY_FOREACH (descriptor) {
		if (ok && descriptor->kind == KIND_FILE)
			ok = files_park(descriptor);
		else if (ok && descriptor->kind != KIND_SHARED)
			ok = descriptor_duplicate(descriptor, placeholder);
		descriptor->is_made = false;
	}
	fd_close(&placeholder);
	return ok;
}

static bool
is_self_contained(const struct descriptor *descriptor)
{
	descriptor = descriptor->original ?: descriptor;
	if (descriptor->kind == KIND_FILE)
		return !descriptor->file.is_locked && !files_can_overwrite(descriptor);
	if (descriptor->kind == KIND_PIPE || descriptor->kind == KIND_PAIR)
		return descriptor->peer || descriptor->is_whole;
	return true;
}

bool
descriptors_are_self_contained(void)
{
	SURVEY_FOREACH (descriptor)
		if (!is_self_contained(descriptor))
			return false;
	return true;
}

static bool
renew(struct descriptor *descriptor, const int output[2], const struct copy_order *order,
      uint32_t flags)
{
	if (descriptor->is_made || (descriptor->is_inherited && descriptor->kind != KIND_FILE))
		return true;
	if (descriptor->original && !descriptor->is_inherited) {
		descriptor->is_moved = descriptor->original->is_moved;
		descriptor->is_stale = descriptor->original->is_stale;
		return descriptor_duplicate(descriptor, descriptor->original->fd);
	}
	switch (descriptor->kind) {
	case KIND_STDOUT:
	case KIND_STDERR:
		return descriptor_duplicate(descriptor, output[descriptor->kind - KIND_STDOUT]);
	case KIND_FILE:
		return files_renew(descriptor, order, flags);
	case KIND_PIPE:
	case KIND_PAIR:
		return pipes_renew(descriptor);
	case KIND_CONNECTION:
	case KIND_SOCKET:
		return sockets_renew(descriptor);
	case KIND_EVENTFD:
	case KIND_TIMERFD:
	case KIND_EPOLL:
		return events_renew(descriptor);
	case KIND_GPU:
	case KIND_OTHER:
		return descriptor_replace(descriptor, events_open_silent());
	case KIND_SHARED:
		return !(flags & JOB_ISOLATE) || isolation_renew_shared(descriptor);
	}
	return true;
}

bool
descriptors_renew(const int output[2], const struct copy_order *order, uint32_t flags)
{
	SURVEY_FOREACH (descriptor)
		if (!renew(descriptor, output, order, flags))
			return false;
	if (!survey_note_output(output[0], output[1]) || !files_renew_mappings(order, flags) ||
	    !stale_check_copy(flags))
		return false;
	SURVEY_FOREACH (descriptor)
		if (descriptor->kind == KIND_EPOLL && !descriptor->original &&
		    !events_fill_epoll(descriptor))
			return false;
	return true;
}

void
descriptors_report(uint32_t flags)
{
	struct names connections = {
	    "sockets", "a connection cannot be copied, so in the copy each of these has ended: ",
	    "; connect again", ""};
	struct names listeners = {"sockets", "the copy does not listen on ",
	                          "; to serve from it, start a server again", ""};
	struct names devices = {
	    "devices", "a GPU context cannot be copied, so the copy cannot use ",
	    ", and lacks what was in its memory; restart the kernel to use the GPU again", ""};
	struct names others = {"files", "the copy lacks the kernel's ", "; open it again", ""};

	SURVEY_FOREACH (descriptor) {
		const char *name = descriptor_name(descriptor);
		/* A parked copy cannot know yet whether its successor inherits the descriptor. */
		bool is_lost = !descriptor->is_inherited && !(flags & JOB_PARK);

		if (descriptor->kind == KIND_CONNECTION)
			names_add(&connections, name);
		else if (descriptor->kind == KIND_GPU)
			names_add(&devices, name);
		else if (is_lost && descriptor->kind == KIND_SOCKET && descriptor->socket.is_bound)
			names_add(&listeners, name);
		else if (is_lost && descriptor->kind == KIND_OTHER)
			names_add(&others, name[0] == '/' ? name : strchr(name, ':') + 1);
		else if (is_lost && descriptor->kind == KIND_PIPE && name[0] == '/')
			names_add(&others, name);
	}
	names_report(&connections);
	names_report(&listeners);
	names_report(&devices);
	names_report(&others);
}
