/* cellar get: copies a file or a folder out of a session, in pieces. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "client/commands.h"
#include "client/transfer/landing.h"
#include "client/transfer/listing.h"
#include "common/alloc.h"
#include "common/base64.h"
#include "common/fd.h"
#include "protocol/json_write.h"

/* A file that is being fetched. */
struct incoming {
	char *source, *destination;
	const struct listed *item; /* in the folder `top`; NULL for the file that the user named */
	int top;
	bool *is_folder; /* for the user's file: set if it turns out to be one */
	struct landing landing;
	int64_t done, size;
};

static bool
fail_to_write(struct transfer *transfer, const char *path)
{
	transfer->is_stopped |= errno == ENOSPC || errno == EDQUOT;
	return transfer_fail(transfer, "cannot write %s: %s",
	                     strcmp(path, "-") == 0 ? "standard output" : path,
	                     errno == ELOOP ? "a symbolic link is in the way" : strerror(errno));
}

static bool
open_landing(struct incoming *file)
{
	return file->item ? landing_open_beneath(&file->landing, file->top, file->item->path,
	                                         file->item->is_executable)
	                  : landing_open(&file->landing, file->destination);
}

static bool
take_piece(struct transfer *transfer, struct incoming *file, const struct json *result)
{
	const struct json *content = json_get(result, "content");
	int64_t size = json_integer(json_get(result, "size"), -1);
	struct buf piece = {0};
	bool ok;

	if (!base64_decode(&piece, json_string(content), json_length(content),
	                   BASE64_EXACT_PADDING))
		ok = transfer_fail(transfer, "the supervisor sent something that is not base64");
	else if ((file->done > 0 && size != file->size) || (piece.len == 0 && file->done < size))
		ok = transfer_fail(transfer, "%s changed while it was being read", file->source);
	else
		ok = ((file->done > 0 || open_landing(file)) &&
		      fd_write_all(file->landing.fd, piece.data, piece.len)) ||
		     fail_to_write(transfer, file->destination);
	transfer->size = file->size = size;
	transfer->bytes += (int64_t)piece.len;
	file->done += (int64_t)piece.len;
	buf_free(&piece);
	return ok;
}

static transfer_callback on_piece_read;

static void
ask_for_piece(struct transfer *transfer, struct incoming *file)
{
	struct buf *arguments = transfer_begin_call(transfer, "read_file", file->source);

	json_put_string(arguments, "encoding", "base64");
	json_put_integer(arguments, "offset", file->done);
	json_put_integer(arguments, "length", (int64_t)transfer->piece);
	transfer_send(transfer, on_piece_read, file);
}

static void
on_piece_read(struct transfer *transfer, void *context, const struct json *response)
{
	struct incoming *file = context;

	if (file->is_folder && file->done == 0 &&
	    json_equals(json_get(json_get(response, "error"), "errno"), "EISDIR")) {
		*file->is_folder = true;
	} else if (transfer_succeeded(transfer, response) &&
	           take_piece(transfer, file, json_get(response, "result"))) {
		if (file->done < file->size) {
			ask_for_piece(transfer, file);
			return;
		}
		transfer->entries_done +=
		    landing_publish(&file->landing) || fail_to_write(transfer, file->destination);
	}
	landing_close(&file->landing);
	free(file->source);
	free(file->destination);
	free(file);
}

/* Takes over the strings of `model`. */
static void
fetch_file(struct transfer *transfer, struct incoming model)
{
	struct incoming *file = xcalloc(1, sizeof(*file));

	*file = model;
	file->landing = NO_LANDING;
	ask_for_piece(transfer, file);
}

/* A folder whose entries have been asked for. */
struct inquiry {
	struct listing *listing;
	size_t index;
};

static void
on_listed(struct transfer *transfer, void *context, const struct json *response)
{
	struct inquiry *inquiry = context;

	if (transfer_succeeded(transfer, response))
		JSON_FOREACH (entry, json_get(json_get(response, "result"), "entries"))
			listing_add(
			    inquiry->listing, transfer, inquiry->index,
			    &(struct found){text_of(entry, "name"), text_of(entry, "type"),
			                    json_bool(json_get(entry, "executable"), false),
			                    json_bool(json_get(entry, "name_altered"), false)});
	free(inquiry);
}

static void
list_folder(struct transfer *transfer, struct listing *listing, size_t index)
{
	struct inquiry *inquiry = xcalloc(1, sizeof(*inquiry));
	char *path = listing_join(listing->session, listing->items[index].path);

	*inquiry = (struct inquiry){listing, index};
	transfer_begin_call(transfer, "list_dir", path);
	transfer_send(transfer, on_listed, inquiry);
	free(path);
}

/* False if there is nothing to copy, not even an empty folder. */
static bool
list_tree(struct transfer *transfer, struct listing *listing)
{
	for (size_t i = 0; i < listing->count && transfer_await_room(transfer); i++) {
		if (listing->items[i].is_folder)
			list_folder(transfer, listing, i);
		/* The answers that are still to come may add more. */
		if (i + 1 == listing->count)
			transfer_await_all(transfer);
	}
	return transfer_await_all(transfer) && (listing->count > 1 || !transfer->has_failed);
}

static void
fetch_tree(struct transfer *transfer, const struct listing *listing, int top, const char *top_path)
{
	transfer->entries = listing->count - 1;
	for (size_t i = 1; i < listing->count && transfer_await_room(transfer); i++) {
		const struct listed *item = &listing->items[i];
		char *destination = listing_join(top_path, item->path);

		if (item->is_folder)
			transfer->entries_done += landing_make_folder(top, item->path) ||
			                          fail_to_write(transfer, destination);
		else
			fetch_file(transfer,
			           (struct incoming){listing_join(listing->session, item->path),
			                             xstrdup(destination), item, .top = top});
		free(destination);
	}
	transfer_await_all(transfer);
}

/* Only the path that the user gave may be a link, and not the folder that the copy gets in it. */
static int
open_top(const char *path, bool is_given)
{
	struct stat status;

	if (mkdir(path, 0777) < 0 && errno != EEXIST)
		return -1;
	int top = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC | (is_given ? 0 : O_NOFOLLOW));

	if (top < 0 && errno == ENOTDIR && lstat(path, &status) == 0 && S_ISLNK(status.st_mode))
		errno = ELOOP;
	return top;
}

static void
fetch_folder(struct transfer *transfer, const char *source, const char *destination, bool is_given)
{
	struct listing listing;
	int top = -1;

	listing_init(&listing, source, source);
	if (list_tree(transfer, &listing) &&
	    ((top = open_top(destination, is_given)) >= 0 || fail_to_write(transfer, destination)))
		fetch_tree(transfer, &listing, top, destination);
	fd_close(&top);
	listing_free(&listing);
}

int
command_get(const struct options *options, char *const *operands)
{
	const char *source = operands[1], *given = operands[2] ?: ".";
	bool is_stdout = strcmp(given, "-") == 0, is_folder = false;
	struct transfer transfer;
	struct stat status;

	if (!transfer_open(&transfer, options, operands[0]))
		return STATUS_FAILED;

	bool goes_inside = !is_stdout && stat(given, &status) == 0 && S_ISDIR(status.st_mode);
	char *name = goes_inside ? listing_name_of(source) : xstrdup("");
	char *destination = listing_join(given, name);

	fetch_file(&transfer, (struct incoming){xstrdup(source), xstrdup(destination),
	                                        .is_folder = &is_folder});
	transfer_await_all(&transfer);
	if (is_folder && is_stdout)
		transfer_fail(&transfer, "%s is a folder, so it cannot go to standard output",
		              source);
	else if (is_folder && transfer_begin_folder(&transfer))
		fetch_folder(&transfer, source, destination, !*name);
	free(destination);
	free(name);
	return transfer_close(&transfer);
}
