/*
 * The supervisor's end of the program `sandbox`: see protocol/setup.h. Under namespaces a builder's
 * exit ends every process of its template, so the template and each of its families hold a
 * reference, and the builder is let go with the last.
 */
#pragma once

#include "common/fd.h"
#include "protocol/setup.h"
#include "supervisor/base/subprocess.h"
#include "supervisor/plan/plan.h"
#include "supervisor/plan/sources.h"

struct builder;

/*
 * Starts the plan's template as `process`, with `control` as its control socket. Of the launch only
 * the isolation, the network and `gpu` count. NULL, with errno, on failure.
 */
struct builder *builder_start(const struct plan *plan, const struct launch *launch, int control,
                              struct subprocess *process);

/* The builder of isolated forks, which has no template. The same. */
struct builder *builder_start_for_forks(void);

/* Both accept NULL. The first returns its argument. */
struct builder *builder_retain(struct builder *builder);
void builder_release(struct builder *builder);

/* Of the builder's template. */
struct sources *builder_sources(const struct builder *builder);
bool builder_is_stale(const struct builder *builder);

/*
 * These have a session's sandbox built, and return false with errno. `parcel` is an order's. The
 * first takes the link and any documents' socket out of it. The others are direct starts, in a new
 * sandbox or in that of the first keeper at `link`, and leave the parcel as it is.
 *
 * `for_fork` is NULL, or what ends an isolated fork's parcel. `process` is NULL for the plan's
 * interpreter, or else has a process's `argv`, `env` and `process`. `nested` is empty or has the
 * NESTED_FDS. `mounts` is as in struct spawn.
 */
bool builder_send(const struct builder *builder, const struct plan *plan,
                  const struct launch *launch, struct fd_parcel *parcel,
                  const struct fd_parcel *for_fork);
bool builder_start_directly(const struct plan *plan, const struct launch *launch,
                            const struct setup *process, const struct fd_parcel *parcel,
                            int mounts);
bool builder_join(int link, unsigned members, const struct plan *plan, const struct launch *launch,
                  const struct setup *process, const struct fd_parcel *parcel,
                  const struct fd_parcel *nested);
