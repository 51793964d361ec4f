#include "worker/copy/stale.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/log.h"
#include "common/strlist.h"
#include "worker/copy/files.h"
#include "worker/copy/inodes.h"
#include "worker/copy/journals.h"
#include "worker/copy/locks.h"
#include "worker/copy/mappings.h"
#include "worker/copy/names.h"
#include "worker/jobs.h"

#define CHANGED "changed since this kernel's memory was copied"
#define REMEDY "; first close what has each open, then open it again"

static struct names changed = {
    "files", CHANGED ", so what had it open now fails, or gives old data from a cache: ", REMEDY,
    ""};
static struct names changed_output = {
    "files", CHANGED ", so this kernel's own writes to it now fail: ",
    "; close that, then open the file again to append, or write to another", ""};
static struct names gone_output = {"files",
                                   "renamed or deleted since this kernel's memory was copied, so "
                                   "what is appended to it is not at its path: ",
                                   REMEDY, ""};
static struct names locked = {
    "files", "locked by another process or session, so what had it open now fails: ",
    REMEDY " once the other has closed it", ""};
static struct names unmapped = {
    "files", "no longer as it was mapped, so using the mapping crashes the kernel: ", REMEDY, ""};
static struct names still_stale = {
    "files", "still stale, so reading may give old data, and writing fails or crashes the kernel: ",
    "; before you open it again, close every connection to it, delete the results made from those "
    "and collect the garbage, or else restart",
    ""};
static struct names read_only = {
    "files",
    "shared with the session that this kernel was copied from, so what had it open can only read: ",
    "; to write to a database, connect again, and otherwise write to another file", ""};
/* Reopening is no remedy: the session keeps writing at its position, over whatever is there. */
static struct names shared_output = {
    "files",
    "shared with the session that this kernel was copied from, so what was writing it now fails: ",
    "; write to another file, or have the session open it to append", ""};
static struct names mapped_read_only = {"files",
                                        "shared with the session that this kernel was copied from, "
                                        "so writing to the mapping crashes the kernel: ",
                                        "; to write, map it again", ""};
static struct names mapped_by_both = {"files",
                                      "shared with the session that this kernel was copied from, "
                                      "so writing to the mapping changes it there too: ",
                                      "; work on a copy of the data", ""};

static struct pages watched; /* an array of struct descriptor */
static bool has_stale_mappings;

/*
 * Processes share a table by writing to a mapping under only a read lock, as SQLite's do. Other
 * processes' changes are expected as long as the lock has been held.
 */
static bool
is_common_table(const struct descriptor *descriptor)
{
	return descriptor->file.is_mapped &&
	       (locks_of_file(descriptor) & (LOCK_ANY | LOCK_FOR_WRITING)) == LOCK_ANY;
}

static bool
is_made_stale_by(const struct descriptor *descriptor, enum change change)
{
	if (descriptor->flags & O_APPEND || descriptor->file.mark == MARK_RETAINED)
		return false;
	return change == CHANGE_REWRITTEN ||
	       (change == CHANGE_GROWN &&
	        (files_can_overwrite(descriptor) || descriptor->file.is_locked));
}

/*
 * Whether the descriptor reads a database under a lock that was released, so that another process
 * may have written to the journal. False if a locked table beside the database tells readers of
 * such writes.
 */
static bool
may_miss_journal_writes(const struct descriptor *descriptor)
{
	if (!locks_of_descriptor(descriptor) || descriptor->is_inherited ||
	    (descriptor->flags & O_ACCMODE) != O_RDONLY || descriptor->status.st_size == 0 ||
	    !S_ISREG(descriptor->status.st_mode) || descriptor->file.mark == MARK_RETAINED)
		return false;
	SURVEY_FOREACH (other)
		if (other->kind == KIND_FILE && other->file.is_locked &&
		    journals_belongs(descriptor_name(other), descriptor_name(descriptor)))
			return false;
	return true;
}

static void
mark_stale_with_journals(struct descriptor *database)
{
	const char *path = descriptor_name(database);
	bool is_stale = database->is_stale ||
	                (!database->is_moved && journals_changed_since(path, &survey.time));

	SURVEY_FOREACH (other)
		is_stale |= other->kind == KIND_FILE && other->change != CHANGE_NONE &&
		            journals_belongs(descriptor_name(other), path);
	SURVEY_FOREACH (other) {
		if (is_stale && other->kind == KIND_FILE && !(other->flags & O_PATH) &&
		    (other == database || journals_belongs(descriptor_name(other), path))) {
			other->is_stale = true;
			other->has_lost_lock = database->has_lost_lock;
		}
	}
}

static bool
has_stale_table(const struct descriptor *database)
{
	SURVEY_FOREACH (other)
		if (other->kind == KIND_FILE && other->is_stale && other->file.is_mapped &&
		    other->file.is_locked &&
		    journals_belongs(descriptor_name(other), descriptor_name(database)))
			return true;
	return false;
}

/*
 * A library uses a database's table even to close it, and shares the table among connections to the
 * same inode. So the old connections get blank memory for a table, and lose their files and locks,
 * and the database gets a new inode number for new connections.
 */
static bool
retire(const struct descriptor *database)
{
	struct stat now;

	SURVEY_FOREACH (other)
		if (other->kind == KIND_FILE && !(other->flags & O_PATH) &&
		    (descriptor_is_of_same_file(database, other) ||
		     (journals_belongs(descriptor_name(other), descriptor_name(database)) &&
		      (other->flags & (O_ACCMODE | O_APPEND)) == O_RDWR)))
			other->is_stale = other->is_retired = true;
	return fstat(database->fd, &now) == 0 && inodes_renumber(&now);
}

/* The cell may have closed the descriptor, and reused its number. */
static bool
is_still_watched(const struct descriptor *descriptor)
{
	return fcntl(descriptor->fd, F_GETSIG) == MARK_WATCHED;
}

/* Whether the last check_watched() found the descriptor stale. */
static bool
was_found_stale(const struct descriptor *descriptor)
{
	PAGES_FOREACH (const struct descriptor, old, &watched)
		if (old->fd == descriptor->fd && old->is_stale)
			return true;
	return false;
}

/* True if any watched descriptor has become stale. */
static bool
check_watched(void)
{
	bool has_stale = false;

	PAGES_FOREACH (struct descriptor, descriptor, &watched) {
		descriptor->is_stale = is_still_watched(descriptor) &&
		                       is_made_stale_by(descriptor, files_compare(descriptor));
		has_stale |= descriptor->is_stale;
	}
	return has_stale;
}

static void
lose_lock(const struct descriptor *descriptor)
{
	SURVEY_FOREACH (other)
		if (descriptor_is_of_same_file(descriptor, other) && !(other->flags & O_PATH))
			other->has_lost_lock = true;
}

/* The locks come first: once they are held, a file that is unchanged stays so. */
static bool
mark_stale(void)
{
	/* The survey does not show a change that the source had not yet checked for. */
	bool has_older_changes = check_watched();

	SURVEY_FOREACH (descriptor) {
		if (descriptor->kind != KIND_FILE)
			continue;
		if (!locks_take(descriptor, descriptor->fd, LOCK_ANY))
			lose_lock(descriptor);
		if (descriptor->is_inherited)
			locks_drop_newer(descriptor);
	}
	SURVEY_FOREACH (descriptor) {
		if (descriptor->kind != KIND_FILE)
			continue;
		bool is_expected = files_is_shared_memory(descriptor) ||
		                   (is_common_table(descriptor) && descriptor->is_inherited);
		bool would_write_elsewhere = !is_expected && files_can_overwrite(descriptor) &&
		                             files_has_left_its_path(descriptor);

		descriptor->change = is_expected ? CHANGE_NONE : files_compare(descriptor);
		descriptor->is_stale |= descriptor->has_lost_lock || would_write_elsewhere ||
		                        is_made_stale_by(descriptor, descriptor->change) ||
		                        (has_older_changes && was_found_stale(descriptor));
	}
	SURVEY_FOREACH (descriptor)
		if (files_is_database(descriptor) || may_miss_journal_writes(descriptor))
			mark_stale_with_journals(descriptor);
	SURVEY_FOREACH (descriptor)
		if (locks_of_descriptor(descriptor) && !descriptor->is_retired &&
		    has_stale_table(descriptor) && !retire(descriptor))
			return false;
	return true;
}

static bool
is_output(const struct descriptor *descriptor)
{
	return (descriptor->flags & O_ACCMODE) == O_WRONLY;
}

static struct names *
guard_for(const struct descriptor *stale)
{
	if (stale->has_lost_lock)
		return &locked;
	return is_output(stale) ? &changed_output : &changed;
}

static bool
note_if_database(const struct descriptor *stale)
{
	bool is_writer = files_is_database(stale);

	return !(is_writer || may_miss_journal_writes(stale)) ||
	       journals_note_stale(stale->fd, is_writer,
	                           stale->has_lost_lock ? &survey.time : &(struct timespec){0});
}

/*
 * A library that has the file open twice relies on the first descriptor's fcntl(2) locks for the
 * second, so those locks must outlast the stale descriptor.
 */
static bool
disable(struct descriptor *descriptor)
{
	bool keeps_locks = !descriptor->has_lost_lock && !descriptor->is_retired &&
	                   locks_of_descriptor(descriptor) & LOCK_OF_PROCESS;
	int retained = keeps_locks ? fcntl(descriptor->fd, F_DUPFD_CLOEXEC, jobs_channel()) : -1;

	if (descriptor->file.mark != MARK_RETAINED)
		names_add(guard_for(descriptor), descriptor_name(descriptor));
	if (!descriptor_replace(descriptor, open(FD_PATH(descriptor->fd), O_PATH)) ||
	    !note_if_database(descriptor))
		return false;
	descriptor->fd = retained;
	/* Only a descriptor with O_PATH, which holds no lock, refuses the mark. */
	if (retained >= 0 && !locks_retain(retained))
		fd_close(&descriptor->fd);
	return true;
}

static bool
is_mapping_stale(const struct mapping *mapping)
{
	const struct descriptor *descriptor = mapping->descriptor;
	struct stat now;

	if (descriptor && descriptor->change == CHANGE_GROWN && !descriptor->file.is_locked)
		return mappings_can_write_file(mapping);
	if (descriptor)
		return descriptor->is_stale || descriptor->change != CHANGE_NONE;
	/* The mapping's descriptor has been closed, so only the time of the copy is known. */
	return !starts_with(mapping->path, "/dev/") && stat(mapping->path, &now) == 0 &&
	       clock_is_later(&now.st_mtim, &survey.time) &&
	       clock_is_later(&now.st_ctim, &survey.time);
}

static bool
disable_stale(void)
{
	bool has_disabled = false;

	PAGES_FOREACH (struct mapping, mapping, &mappings) {
		if (mapping->descriptor && mapping->descriptor->is_retired &&
		    mapping->descriptor->file.is_locked && mapping->protection & PROT_WRITE) {
			if (mmap(mapping->start, mapping->size, mapping->protection,
			         MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED)
				return false;
			continue;
		}
		/* Each copy names a stale mapping again, since it may be why the kernel crashed. */
		if (mapping->protection == PROT_NONE ? !has_stale_mappings
		                                     : !is_mapping_stale(mapping))
			continue;
		if (mprotect(mapping->start, mapping->size, PROT_NONE) < 0)
			return false;
		mapping->protection = PROT_NONE;
		has_stale_mappings = true;
		names_add(&unmapped, mapping->path);
	}
	SURVEY_FOREACH (descriptor) {
		if (descriptor->is_stale && !disable(descriptor))
			return false;
		has_disabled |= descriptor->is_stale;
	}
	SURVEY_FOREACH (descriptor)
		if (has_disabled && descriptor->fd >= 0 && locks_of_descriptor(descriptor))
			(void)locks_take(descriptor, descriptor->fd, LOCK_OF_PROCESS);
	names_report(&changed);
	names_report(&changed_output);
	names_report(&locked);
	names_report(&unmapped);
	return true;
}

static bool
needs_watching(const struct descriptor *descriptor)
{
	return descriptor->kind == KIND_FILE && S_ISREG(descriptor->status.st_mode) &&
	       !(descriptor->flags & (O_PATH | O_APPEND)) && !descriptor->is_stale &&
	       !descriptor->is_moved && descriptor->file.mark != MARK_RETAINED &&
	       !files_is_shared_memory(descriptor) && !is_common_table(descriptor);
}

static bool
watch_shared_files(void)
{
	watched.len = 0;
	SURVEY_FOREACH (descriptor) {
		if (!needs_watching(descriptor))
			continue;
		if ((fcntl(descriptor->fd, F_GETFL) ^ descriptor->flags) & O_ACCMODE &&
		    !descriptor->file.is_mapped)
			names_add(is_output(descriptor) ? &shared_output : &read_only,
			          descriptor_name(descriptor));
		if (fcntl(descriptor->fd, F_SETSIG, MARK_WATCHED) < 0 ||
		    !pages_add(&watched, descriptor, sizeof(*descriptor)))
			return false;
	}
	names_report(&read_only);
	names_report(&shared_output);
	return true;
}

static bool
protect_shared_mappings(void)
{
	PAGES_FOREACH (const struct mapping, mapping, &mappings) {
		const struct descriptor *descriptor = mapping->descriptor;

		if (!mappings_can_write_file(mapping) || !descriptor || descriptor->is_moved)
			continue;
		if (files_is_shared_memory(descriptor) && !starts_with(mapping->path, "/dev/") &&
		    !starts_with(mapping->path, "/memfd:"))
			names_add(&mapped_by_both, mapping->path);
		if (!files_could_collide(descriptor))
			continue;
		if (mprotect(mapping->start, mapping->size, mapping->protection & ~PROT_WRITE) < 0)
			return false;
		names_add(&mapped_read_only, mapping->path);
	}
	names_report(&mapped_by_both);
	names_report(&mapped_read_only);
	return true;
}

static void
report_stale_databases(bool only_changed)
{
	journals_list_stale(&still_stale, only_changed);
	names_report(&still_stale);
}

/* For a log that has been rotated. Appending does no harm, so the descriptor stays usable. */
static void
report_gone_logs(void)
{
	SURVEY_FOREACH (descriptor)
		if (descriptor->flags & O_APPEND && !descriptor->is_stale &&
		    files_has_left_its_path(descriptor))
			names_add(&gone_output, descriptor_name(descriptor));
	names_report(&gone_output);
}

bool
stale_check_copy(uint32_t flags)
{
	/*
	 * A database's library may abort when it cannot commit, which may be why this copy is
	 * needed.
	 */
	report_stale_databases(false);
	if (!mark_stale())
		return false;
	report_gone_logs();
	return disable_stale() &&
	       (!(flags & JOB_BESIDE) || (watch_shared_files() && protect_shared_mappings()));
}

bool
stale_has_any_file_changed(void)
{
	SURVEY_FOREACH (descriptor)
		if (files_compare(descriptor) != CHANGE_NONE || files_has_left_its_path(descriptor))
			return true;
	PAGES_FOREACH (const struct mapping, mapping, &mappings)
		if (!mapping->descriptor && is_mapping_stale(mapping))
			return true;
	return false;
}

void
stale_begin_cell(void)
{
	if (!check_watched())
		return;
	bool ok = survey_take(&(struct fd_parcel){0}, false) && mappings_read();

	SURVEY_FOREACH (descriptor)
		descriptor->is_stale = was_found_stale(descriptor);
	if (!ok || !disable_stale() || !journals_enforce())
		fatal("cannot disable a descriptor whose file has changed: %m");
}

void
stale_end_cell(void)
{
	/* This kernel's memory already reflects the cell's own changes to a file. */
	PAGES_FOREACH (struct descriptor, descriptor, &watched)
		if (is_still_watched(descriptor))
			(void)files_stamp(descriptor);
	locks_close_retained();
	/* A library may hand a new connection the old one's state, and give no sign of that. */
	report_stale_databases(true);
}
