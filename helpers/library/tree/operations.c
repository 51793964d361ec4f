#include "helpers/library/tree/operations.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/log.h"
#include "helpers/library/tree/nodes.h"

/* A cell can fail any number of reads, and must not fill the log. */
#define MAX_WARNINGS 10

/* Each listing holds every id. */
#define MAX_LISTINGS 256

/* What libfuse gives an entry of a folder whose inode has not been looked up. */
#define UNKNOWN_INODE 0xffffffff

/* A FUSE request that waits for the source. */
struct pending {
	LIST_ENTRY(pending) entry;
	struct query query;
	fuse_req_t request;
	void (*answer)(struct pending *pending);
	struct node *node;
	bool is_folder;
};

/* The root folder, as it was when it was opened. */
struct listing {
	LIST_ENTRY(listing) entry;
	struct strlist ids;
};

static LIST_HEAD(, pending) pendings;
static LIST_HEAD(, listing) listings;
static size_t listing_count;

/* An inode's number is its node's address, and an open folder's handle is its listing's. */
static void *
pointer_of(uint64_t number)
{
	return (void *)(uintptr_t)number; /* NOLINT(performance-no-int-to-ptr) */
}

static void
destroy(struct pending *pending)
{
	LIST_REMOVE(pending, entry);
	query_free(&pending->query);
	free(pending);
}

static void
on_answer(struct query *query)
{
	static unsigned warnings;
	struct pending *pending = CONTAINER_OF(query, struct pending, query);

	if (query->error == EIO && warnings < MAX_WARNINGS) {
		warnings++;
		log_warning("cannot read the documents: %.1000s", buf_string(&query->why));
	}
	if (query->error)
		fuse_reply_err(pending->request, query->error);
	else
		pending->answer(pending);
	destroy(pending);
}

/* Until the request is answered, not even SIGKILL would end the reader. */
static void
on_interrupt(fuse_req_t request, void *pending)
{
	fuse_reply_err(request, EINTR);
	destroy(pending);
}

static void
ask(const struct pending *plan, enum query_kind kind, const char *id, enum document_file file)
{
	if (fuse_req_interrupted(plan->request)) {
		fuse_reply_err(plan->request, EINTR);
		return;
	}
	struct pending *pending = xcalloc(1, sizeof(*pending));

	*pending = *plan;
	pending->query = (struct query){kind, xstrdup(id), file, fuse_req_ctx(plan->request)->pid,
	                                .done = on_answer};
	LIST_INSERT_HEAD(&pendings, pending, entry);
	fuse_req_interrupt_func(pending->request, on_interrupt, pending);
	source_ask(&pending->query);
}

static struct stat
status_of(fuse_ino_t inode)
{
	const struct node *node = inode == FUSE_ROOT_ID ? NULL : pointer_of(inode);
	struct stat status = {.st_ino = inode,
	                      .st_mode = S_IFDIR | 0555,
	                      .st_nlink = 1,
	                      .st_uid = geteuid(),
	                      .st_gid = getegid()};

	if (!node)
		return status;
	if (node->file != DOCUMENT_FILES)
		status.st_mode = S_IFREG | 0444;
	status.st_size = (off_t)node->size;
	status.st_blocks = (status.st_size + 511) / 512;
	status.st_atime = status.st_mtime = status.st_ctime = node->time;
	return status;
}

static void
get_attributes(fuse_req_t request, fuse_ino_t inode, struct fuse_file_info *info UNUSED)
{
	struct stat status = status_of(inode);

	fuse_reply_attr(request, &status, 3600);
}

static void
answer_lookup(struct pending *pending)
{
	struct node *node = node_look_up(&pending->query, pending->is_folder);
	struct fuse_entry_param entry = {.ino = (uintptr_t)node,
	                                 .attr = status_of((uintptr_t)node),
	                                 .attr_timeout = 3600,
	                                 .entry_timeout = source_cache_seconds()};

	if (fuse_reply_entry(pending->request, &entry) != 0)
		node_forget(node, 1);
}

static void
look_up(fuse_req_t request, fuse_ino_t parent, const char *name)
{
	struct pending plan = {
	    .request = request, .answer = answer_lookup, .is_folder = parent == FUSE_ROOT_ID};

	if (plan.is_folder) {
		ask(&plan, QUERY_EXAMINE, name, FILE_METADATA);
		return;
	}
	for (enum document_file file = 0; file < DOCUMENT_FILES; file++)
		if (strcmp(name, document_file_names[file]) == 0) {
			ask(&plan, QUERY_EXAMINE, ((struct node *)pointer_of(parent))->id, file);
			return;
		}
	fuse_reply_err(request, ENOENT);
}

static void
forget(fuse_req_t request, fuse_ino_t inode, uint64_t lookups)
{
	if (inode != FUSE_ROOT_ID)
		node_forget(pointer_of(inode), lookups);
	fuse_reply_none(request);
}

static void
hand_out(fuse_req_t request, struct node *node, struct buf *data)
{
	if (!node_open(node, data))
		fuse_reply_err(request, ENOMEM);
	else if (fuse_reply_open(request, &(struct fuse_file_info){.keep_cache = true}) != 0)
		node_close(node);
}

static void
answer_open(struct pending *pending)
{
	/* Linux then looks the name up again. */
	if (pending->query.version != pending->node->version ||
	    pending->query.data.len != pending->node->size)
		fuse_reply_err(pending->request, ESTALE);
	else
		hand_out(pending->request, pending->node, &pending->query.data);
}

static void
open_file(fuse_req_t request, fuse_ino_t inode, struct fuse_file_info *info UNUSED)
{
	struct node *node = pointer_of(inode);

	if (node->opens > 0)
		hand_out(request, node, NULL);
	else
		ask(&(struct pending){.request = request, .answer = answer_open, .node = node},
		    QUERY_READ, node->id, node->file);
}

static void
read_file(fuse_req_t request, fuse_ino_t inode, size_t size, off_t offset,
          struct fuse_file_info *info UNUSED)
{
	const struct buf *data = &((struct node *)pointer_of(inode))->data;

	if ((size_t)offset >= data->len)
		fuse_reply_buf(request, NULL, 0);
	else
		fuse_reply_buf(request, data->data + offset, MIN(size, data->len - offset));
}

static void
close_file(fuse_req_t request, fuse_ino_t inode, struct fuse_file_info *info UNUSED)
{
	node_close(pointer_of(inode));
	fuse_reply_err(request, 0);
}

static void
free_listing(struct listing *listing)
{
	LIST_REMOVE(listing, entry);
	listing_count--;
	strlist_free(&listing->ids);
	free(listing);
}

static void
answer_listing(struct pending *pending)
{
	struct listing *listing = xcalloc(1, sizeof(*listing));

	listing->ids = pending->query.ids;
	pending->query.ids = (struct strlist){0};
	LIST_INSERT_HEAD(&listings, listing, entry);
	listing_count++;
	if (fuse_reply_open(pending->request, &(struct fuse_file_info){.fh = (uintptr_t)listing}) !=
	    0)
		free_listing(listing);
}

static void
open_folder(fuse_req_t request, fuse_ino_t inode, struct fuse_file_info *info)
{
	if (inode != FUSE_ROOT_ID)
		fuse_reply_open(request, info);
	else if (listing_count >= MAX_LISTINGS)
		fuse_reply_err(request, ENFILE);
	else
		ask(&(struct pending){.request = request, .answer = answer_listing}, QUERY_LIST,
		    NULL, 0);
}

static void
read_folder(fuse_req_t request, fuse_ino_t inode UNUSED, size_t size, off_t offset,
            struct fuse_file_info *info)
{
	static const char *const dots[] = {".", ".."};
	const struct listing *listing = pointer_of(info->fh);
	const char *const *names =
	    listing ? (const char *const *)listing->ids.items : document_file_names;
	size_t count = COUNT_OF(dots) + (listing ? listing->ids.count : DOCUMENT_FILES), used = 0;
	char *entries = xcalloc(1, size);

	for (size_t i = offset; i < count; i++) {
		bool is_dot = i < COUNT_OF(dots);
		struct stat status = {.st_ino = UNKNOWN_INODE,
		                      .st_mode = is_dot || listing ? S_IFDIR : S_IFREG};
		size_t needed = fuse_add_direntry(request, entries + used, size - used,
		                                  is_dot ? dots[i] : names[i - COUNT_OF(dots)],
		                                  &status, (off_t)i + 1);

		if (needed > size - used)
			break;
		used += needed;
	}
	fuse_reply_buf(request, entries, used);
	free(entries);
}

static void
close_folder(fuse_req_t request, fuse_ino_t inode UNUSED, struct fuse_file_info *info)
{
	if (info->fh)
		free_listing(pointer_of(info->fh));
	fuse_reply_err(request, 0);
}

/* A reply that cannot be written is for a request that has gone, and so most need no check. */
const struct fuse_lowlevel_ops operations = {
    .lookup = look_up,
    .forget = forget,
    .getattr = get_attributes,
    .open = open_file,
    .read = read_file,
    .release = close_file,
    .opendir = open_folder,
    .readdir = read_folder,
    .releasedir = close_folder,
};

void
operations_end(void)
{
	for (struct pending *pending, *next = LIST_FIRST(&pendings); (pending = next);) {
		next = LIST_NEXT(pending, entry);
		fuse_reply_none(pending->request);
		destroy(pending);
	}
}
