#include "protocol/setup.h"

#include <string.h>

#include "common/alloc.h"
#include "common/fd.h"
#include "common/file.h"

/* A message is this struct, the filter, and lists of strings. */
struct fixed_part {
	uint32_t version, isolation, flags, filter_len;
	uint32_t rows, cols;
	uint64_t tmp_bytes, max_tasks, memory_mb, key;
};

enum setup_flag {
	NETWORK = 1,
	GPU = 2,
	DOCUMENTS = 4,
	DIRECT = 8,
	ISOLATED = 16,
	FORK = 32,
	PROCESS = 64,
	PROCESS_INPUT = 128,
	FIRST_OVERLAY = 256 /* the launch's `overlays` are in the bits from here on */
};

#define LAUNCH_PATHS(launch)                                                                       \
	{                                                                                          \
		&(launch)->folder, &(launch)->workspace, &(launch)->managed, &(launch)->cwd        \
	}

void
setup_encode(const struct setup *setup, struct buf *out)
{
	struct setup parts = *setup;
	const struct launch *launch = &parts.launch;
	char *const *launch_paths[] = LAUNCH_PATHS(launch);
	struct strlist paths = {0}, view = {0}, certificates = {0};
	struct strlist *lists[] = {&paths,       &view,        &parts.argv,
	                           &parts.env,   &parts.files, &parts.launch.hosts,
	                           &certificates};
	struct fixed_part fixed = {
	    .version = SETUP_VERSION,
	    .isolation = launch->isolation,
	    .flags = (launch->network ? NETWORK : 0) | (launch->gpu ? GPU : 0) |
	             (launch->has_documents ? DOCUMENTS : 0) | (setup->is_direct ? DIRECT : 0) |
	             (launch->is_isolated ? ISOLATED : 0) | (setup->is_fork ? FORK : 0) |
	             (setup->is_process ? PROCESS : 0) |
	             (setup->process.has_input ? PROCESS_INPUT : 0) |
	             launch->overlays * FIRST_OVERLAY,
	    .rows = setup->process.rows,
	    .cols = setup->process.cols,
	    .filter_len = setup->filter.len,
	    .tmp_bytes = launch->tmp_bytes,
	    .max_tasks = launch->max_tasks,
	    .memory_mb = launch->memory_mb,
	    .key = setup->key,
	};

	for (size_t i = 0; i < COUNT_OF(launch_paths); i++)
		strlist_add(&paths, *launch_paths[i] ?: "");
	view_to_strings(&setup->view, &view);
	/* Only a sandbox's builder needs them, and they would not fit in an order. */
	if (launch->certificates && view.count > 0)
		strlist_add(&certificates, launch->certificates);
	buf_add(out, &fixed, sizeof(fixed));
	buf_add(out, setup->filter.data, setup->filter.len);
	strlists_encode(lists, COUNT_OF(lists), out);
	strlist_free(&paths);
	strlist_free(&view);
	strlist_free(&certificates);
}

bool
setup_decode(const char *message, size_t len, struct setup *setup)
{
	char **launch_paths[] = LAUNCH_PATHS(&setup->launch);
	struct strlist paths = {0}, view = {0}, certificates = {0};
	struct strlist *lists[] = {&paths,       &view,         &setup->argv,
	                           &setup->env,  &setup->files, &setup->launch.hosts,
	                           &certificates};
	struct fixed_part fixed;

	*setup = (struct setup){0};
	if (len < sizeof(fixed))
		return false;
	memcpy(&fixed, message, sizeof(fixed));
	message += sizeof(fixed);
	len -= sizeof(fixed);
	if (fixed.version != SETUP_VERSION || fixed.isolation >= ISOLATIONS ||
	    fixed.filter_len > len)
		return false;
	setup->launch = (struct launch){.isolation = fixed.isolation,
	                                .network = fixed.flags & NETWORK,
	                                .gpu = fixed.flags & GPU,
	                                .is_isolated = fixed.flags & ISOLATED,
	                                .overlays = fixed.flags / FIRST_OVERLAY,
	                                .has_documents = fixed.flags & DOCUMENTS,
	                                .tmp_bytes = fixed.tmp_bytes,
	                                .max_tasks = fixed.max_tasks,
	                                .memory_mb = fixed.memory_mb};
	setup->key = fixed.key;
	setup->is_direct = fixed.flags & DIRECT;
	setup->is_fork = fixed.flags & FORK;
	setup->is_process = fixed.flags & PROCESS;
	setup->process =
	    (struct process_setup){fixed.flags & PROCESS_INPUT, fixed.rows, fixed.cols};
	buf_add(&setup->filter, message, fixed.filter_len);
	strlists_decode(message + fixed.filter_len, len - fixed.filter_len, lists, COUNT_OF(lists));

	bool ok = paths.count == COUNT_OF(launch_paths) && view_from_strings(&view, &setup->view);

	for (size_t i = 0; ok && i < paths.count; i++)
		*launch_paths[i] = *paths.items[i] ? xstrdup(paths.items[i]) : NULL;
	if (certificates.count > 0)
		setup->launch.certificates = xstrdup(certificates.items[0]);
	strlist_free(&paths);
	strlist_free(&view);
	strlist_free(&certificates);
	return ok;
}

bool
setup_read(int fd, struct setup *setup)
{
	struct buf message = {0};

	*setup = (struct setup){0};
	bool ok = file_read_fd(fd, SETUP_MAX_BYTES, &message) &&
	          setup_decode(message.data, message.len, setup);

	fd_close(&fd);
	buf_free(&message);
	return ok;
}

void
setup_free(struct setup *setup)
{
	launch_free(&setup->launch);
	view_free(&setup->view);
	buf_free(&setup->filter);
	strlist_free(&setup->argv);
	strlist_free(&setup->env);
	strlist_free(&setup->files);
}
