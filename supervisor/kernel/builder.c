#include "supervisor/kernel/builder.h"

#include <signal.h>
#include <sys/socket.h>

#include "common/alloc.h"
#include "common/path.h"
#include "protocol/link.h"
#include "supervisor/base/home.h"
#include "supervisor/sandbox/confinement.h"

struct builder {
	int socket;
	unsigned references;
	struct sources *sources;
};

/* Under Landlock there is no /tmp. Frees `folder`. */
static int
pack_interpreter(struct setup setup, const struct plan *plan, char *folder)
{
	setup.argv = plan->argv;
	strlist_add_all(&setup.env, &plan->env);
	if (setup.launch.isolation == ISOLATION_LANDLOCK)
		strlist_set_variable(&setup.env, "TMPDIR", folder);

	int fd = confinement_pack(&setup);

	strlist_free(&setup.env);
	free(folder);
	return fd;
}

struct builder *
builder_start(const struct plan *plan, const struct launch *launch, int control,
              struct subprocess *process)
{
	struct setup setup = {.launch = {.cwd = plan->template_cwd,
	                                 .isolation = launch->isolation,
	                                 .network = launch->network,
	                                 .gpu = launch->gpu,
	                                 .tmp_bytes = (uint64_t)settings.tmp_mb * MIB},
	                      .view = plan->template_view};

	if (plan->is_exposed) {
		setup.launch.max_tasks = link_max_tasks(settings.processes);
		setup.launch.memory_mb = settings.memory_mb;
	}

	char *program = path_in_prefix(SANDBOX_PROGRAM);
	int pair[2] = {-1, -1};
	int packed = pack_interpreter(setup, plan, xstrdup(home_scratch()));
	struct builder *builder = xcalloc(1, sizeof(*builder));

	*builder = (struct builder){-1, 1, sources_new(plan->template_id)};
	if (packed >= 0 && socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) == 0 &&
	    fd_set_nonblocking(pair[0]) &&
	    subprocess_spawn(
	        process, &(struct spawn){
	                     (char *[]){program, "template", NULL}, (char *[]){NULL},
	                     (int[]){-1, SUBPROCESS_OUTPUT,
	                             SUBPROCESS_OUTPUT, [STARTER_CONTROL_FD] = control,
	                             [STARTER_BUILDER_FD] = pair[1], [STARTER_SETUP_FD] = packed},
	                     STARTER_FDS, .orphan_signal = SIGKILL})) {
		builder->socket = pair[0];
	} else {
		fd_close(&pair[0]);
		builder_release(builder);
		builder = NULL;
	}
	fd_close(&pair[1]);
	fd_close(&packed);
	free(program);
	return builder;
}

struct builder *
builder_start_for_forks(void)
{
	char *program = path_in_prefix(SANDBOX_PROGRAM);
	struct builder *builder = NULL;
	int pair[2] = {-1, -1};

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) == 0 &&
	    fd_set_nonblocking(pair[0]) &&
	    spawn(&(struct spawn){.argv = (char *[]){program, "forks", NULL},
	                          .env = (char *[]){NULL},
	                          .fds = (int[]){-1, -1, STDERR_FILENO, pair[1]},
	                          .fd_count = 4}) >= 0) {
		builder = xcalloc(1, sizeof(*builder));
		*builder = (struct builder){pair[0], .references = 1};
	} else {
		fd_close(&pair[0]);
	}
	fd_close(&pair[1]);
	free(program);
	return builder;
}

struct builder *
builder_retain(struct builder *builder)
{
	if (builder)
		builder->references++;
	return builder;
}

void
builder_release(struct builder *builder)
{
	if (!builder || --builder->references > 0)
		return;
	fd_close(&builder->socket);
	if (builder->sources)
		sources_free(builder->sources);
	free(builder);
}

struct sources *
builder_sources(const struct builder *builder)
{
	return builder->sources;
}

bool
builder_is_stale(const struct builder *builder)
{
	return sources_are_stale(builder->sources);
}

/* The BUILD_FDS for an order. Only the setup, which is -1 on failure, is the caller's to close. */
static struct fd_parcel
build_parcel(int setup, const struct fd_parcel *order, bool is_direct, const struct fd_parcel *last)
{
	struct fd_parcel parcel = {{[BUILD_LINK] = order->fds[LAUNCH_LINK],
	                            [BUILD_SETUP] = setup,
	                            [BUILD_STDERR] = order->fds[LAUNCH_STDERR]},
	                           BUILD_MORE};

	if (is_direct) {
		parcel.fds[parcel.count++] = order->fds[LAUNCH_CHANNEL];
		parcel.fds[parcel.count++] = order->fds[LAUNCH_STDOUT];
	}
	if (order->count > LAUNCH_FDS)
		parcel.fds[parcel.count++] = order->fds[LAUNCH_FDS];
	for (size_t i = 0; last && i < last->count; i++)
		parcel.fds[parcel.count++] = last->fds[i];
	return parcel;
}

/* A worker that joins a sandbox needs no view. */
static int
pack_direct_start(const struct plan *plan, const struct launch *launch, const struct setup *process,
                  bool is_joining)
{
	struct setup setup = process ? *process : (struct setup){0};
	char *workspace = launch_path(launch, FOLDER_WORKSPACE);

	setup.launch = *launch;
	setup.launch.cwd = launch->cwd ?: workspace;
	setup.is_direct = true;
	setup.is_process = process;
	if (!is_joining) {
		setup.view = plan->view;
		setup.files = plan->files;
	}

	int fd = process ? confinement_pack(&setup)
	                 : pack_interpreter(setup, plan, launch_path(launch, FOLDER_TMP));

	free(workspace);
	return fd;
}

bool
builder_send(const struct builder *builder, const struct plan *plan, const struct launch *launch,
             struct fd_parcel *parcel, const struct fd_parcel *for_fork)
{
	struct setup setup = {*launch, plan->view, .is_fork = for_fork, .files = plan->files};
	struct fd_parcel sent = build_parcel(confinement_pack(&setup), parcel, false, for_fork);
	bool ok = sent.fds[BUILD_SETUP] >= 0 && fd_send(builder->socket, "", 1, &sent) >= 0;

	fd_close(&sent.fds[BUILD_SETUP]);
	if (ok)
		fd_close(&parcel->fds[LAUNCH_LINK]);
	if (ok && parcel->count > LAUNCH_FDS)
		fd_close(&parcel->fds[--parcel->count]);
	return ok;
}

bool
builder_start_directly(const struct plan *plan, const struct launch *launch,
                       const struct setup *process, const struct fd_parcel *parcel, int mounts)
{
	struct fd_parcel sent = build_parcel(pack_direct_start(plan, launch, process, false),
	                                     parcel, true, NULL),
	                 fds = {{-1, -1, -1}, 3};
	char *program = path_in_prefix(SANDBOX_PROGRAM);

	for (size_t i = 0; i < sent.count; i++)
		fds.fds[fds.count++] = sent.fds[i];
	/* The program exits as soon as it has forked the keeper, and answers on the link. */
	bool ok = sent.fds[BUILD_SETUP] >= 0 &&
	          spawn(&(struct spawn){(char *[]){program, "kernel", NULL}, (char *[]){NULL},
	                                fds.fds, fds.count, 0, mounts}) >= 0;

	fd_close(&sent.fds[BUILD_SETUP]);
	free(program);
	return ok;
}

bool
builder_join(int link, unsigned members, const struct plan *plan, const struct launch *launch,
             const struct setup *process, const struct fd_parcel *parcel,
             const struct fd_parcel *nested)
{
	struct fd_parcel sent =
	    build_parcel(pack_direct_start(plan, launch, process, true), parcel, true, nested);
	bool ok = sent.fds[BUILD_SETUP] >= 0 &&
	          link_send_parcel(
	              link, &(struct link_message){.type = LINK_JOIN, .members = members}, &sent);

	fd_close(&sent.fds[BUILD_SETUP]);
	return ok;
}
