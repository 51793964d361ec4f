#include "helpers/store/entry.h"

#include <endian.h>
#include <string.h>

#include "common/clock.h"

#define ENTRIES_PER_PAGE 64 /* on average */
#define LARGEST_PAGE (256 * KIB)

/* Little-endian. The name and the target follow, each with its NUL. */
struct __attribute__((packed)) stored {
	uint32_t mode, mtime_ns, ctime_ns;
	uint64_t mtime, ctime, inode, size;
};

mode_t
entry_mode(const struct stat *status)
{
	return status->st_mode & ~(S_ISDIR(status->st_mode) ? 0 : S_ISUID | S_ISGID);
}

bool
entry_is_storable(const struct stat *status)
{
	mode_t mode = status->st_mode;

	return S_ISREG(mode) || S_ISDIR(mode) || S_ISLNK(mode) || S_ISFIFO(mode);
}

bool
entry_is_current(const struct entry *entry, const struct stat *status)
{
	return entry->inode != 0 && entry->inode == status->st_ino &&
	       entry->mode == entry_mode(status) &&
	       entry->content.size == (uint64_t)status->st_size &&
	       clock_is_same(&entry->mtime, &status->st_mtim) &&
	       clock_is_same(&entry->ctime, &status->st_ctim);
}

/* By the name alone, so that adding one entry moves no other to a new page. This is FNV-1a. */
static bool
ends_page(const char *name)
{
	uint32_t sum = 2166136261;

	for (; *name; name++)
		sum = (sum ^ (unsigned char)*name) * 16777619;
	return (sum ^ (sum >> 16)) % ENTRIES_PER_PAGE == 0;
}

void
entry_add(struct list_writer *folder, const struct entry *entry, bool is_inherited)
{
	struct stored stored = {
	    .mode = htole32(entry->mode),
	    .mtime_ns = htole32(entry->mtime.tv_nsec),
	    .ctime_ns = htole32(entry->ctime.tv_nsec),
	    .mtime = htole64(entry->mtime.tv_sec),
	    .ctime = htole64(entry->ctime.tv_sec),
	    .inode = htole64(entry->inode),
	    .size = htole64(entry->content.size),
	};
	struct buf data = {0};

	buf_add(&data, &stored, sizeof(stored));
	buf_add(&data, entry->name, strlen(entry->name) + 1);
	buf_add(&data, entry->target, strlen(entry->target) + 1);
	list_add(folder, &(struct record){entry->content.hash, data.data, data.len}, is_inherited);
	buf_free(&data);
	if (ends_page(entry->name) || folder->page.len >= LARGEST_PAGE)
		list_end_page(folder);
}

static bool
decode(const struct record *record, struct entry *entry)
{
	struct stored stored;

	if (record->len <= sizeof(stored) || record->data[record->len - 1] != '\0')
		return false;
	memcpy(&stored, record->data, sizeof(stored));

	const char *name = record->data + sizeof(stored);

	*entry = (struct entry){
	    .name = name,
	    .target = name + strlen(name) + 1,
	    .content = {record->child, le64toh(stored.size)},
	    .mode = le32toh(stored.mode),
	    .mtime = {(int64_t)le64toh(stored.mtime), le32toh(stored.mtime_ns)},
	    .ctime = {(int64_t)le64toh(stored.ctime), le32toh(stored.ctime_ns)},
	    .inode = le64toh(stored.inode),
	};
	return entry->target < record->data + record->len && *name && !strchr(name, '/') &&
	       strcmp(name, ".") != 0 && strcmp(name, "..") != 0;
}

bool
entry_next(struct list_reader *folder, struct entry *entry)
{
	struct record record;

	if (!list_next(folder, &record))
		return false;
	if (decode(&record, entry))
		return true;
	blob_fail(folder->db, &record.child, "has a malformed entry");
	return false;
}
