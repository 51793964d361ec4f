/* cellar put: copies a file or a folder into a session, in pieces. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/commands.h"
#include "client/console.h"
#include "client/signals.h"
#include "client/transfer/listing.h"
#include "common/alloc.h"
#include "common/fd.h"
#include "common/nofollow.h"
#include "common/utf8.h"
#include "protocol/json_write.h"

/* A file that is being sent. */
struct outgoing {
	int fd;
	char *source, *destination;
	bool sets_mode, is_executable;
	int64_t done;
	size_t sent; /* the size of the piece that is under way */
};

/* A pipe may stay silent for ever, so a signal ends the wait, with false and EINTR. */
static bool
await_input(int fd)
{
	struct pollfd events[] = {{fd, POLLIN, 0}, {signals_fd(), POLLIN, 0}};

	if (TEMP_FAILURE_RETRY(poll(events, COUNT_OF(events), -1)) < 0)
		return false;
	errno = EINTR;
	return !events[1].revents;
}

static bool
read_piece(int fd, size_t size, struct buf *piece)
{
	ssize_t got = 1;

	while (piece->len < size && got > 0)
		got = await_input(fd) ? buf_read(piece, fd, size - piece->len) : -1;
	return got >= 0;
}

static void
end_file(struct transfer *transfer, struct outgoing *file, bool ok)
{
	if (!ok && file->done > 0)
		complain("%s has only its first %" PRId64 " bytes", file->destination, file->done);
	transfer->entries_done += ok;
	fd_close(&file->fd);
	free(file->source);
	free(file->destination);
	free(file);
}

static transfer_callback on_piece_written;

static void
send_piece(struct transfer *transfer, struct outgoing *file)
{
	struct buf piece = {0};

	if (!read_piece(file->fd, transfer->piece, &piece)) {
		transfer->is_stopped |= errno == EINTR;
		end_file(transfer, file,
		         transfer_fail(transfer, "cannot read %s: %m", file->source));
	} else if (piece.len == 0 && file->done > 0) {
		end_file(transfer, file, true);
	} else {
		struct buf *arguments =
		    transfer_begin_call(transfer, "write_file", file->destination);

		json_put_string(arguments, "encoding", "base64");
		json_put_bool(arguments, "append", file->done > 0);
		if (file->sets_mode)
			json_put_bool(arguments, "executable", file->is_executable);
		json_put_base64(arguments, "content", piece.data, piece.len);
		file->sent = piece.len;
		transfer_send(transfer, on_piece_written, file);
	}
	buf_free(&piece);
}

static void
on_piece_written(struct transfer *transfer, void *context, const struct json *response)
{
	struct outgoing *file = context;
	bool is_last = file->sent < transfer->piece;

	/* A piece may be written although another file has stopped the transfer. */
	if (json_bool(json_get(response, "ok"), false)) {
		file->done += (int64_t)file->sent;
		transfer->bytes += (int64_t)file->sent;
		if (is_last) {
			end_file(transfer, file, true);
			return;
		}
	}
	if (transfer_succeeded(transfer, response))
		send_piece(transfer, file);
	else
		end_file(transfer, file, false);
}

/* Takes over what `model` holds. */
static void
send_file(struct transfer *transfer, struct outgoing model)
{
	struct outgoing *file = xcalloc(1, sizeof(*file));

	*file = model;
	send_piece(transfer, file);
}

static const char *
type_name(mode_t mode)
{
	return S_ISREG(mode)   ? "file"
	       : S_ISDIR(mode) ? "directory"
	       : S_ISLNK(mode) ? "symlink"
	                       : "";
}

static void
fail_to_read(struct transfer *transfer, const struct listing *listing, const char *path)
{
	int error = errno;
	char *source = listing_join(listing->source, path);

	transfer_fail(transfer, "cannot read %s: %s", source, strerror(error));
	free(source);
}

static void
list_folder(struct transfer *transfer, struct listing *listing, int top, size_t index)
{
	const char *path = listing->items[index].path;
	int fd = nofollow_open_beneath(top, *path ? path : ".", O_RDONLY | O_DIRECTORY);
	DIR *folder = fd < 0 ? NULL : fdopendir(fd);
	const struct dirent *entry;
	struct stat status;

	while (folder && (errno = 0, entry = readdir(folder))) {
		const char *name = entry->d_name;

		if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
			continue;
		if (fstatat(fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0)
			listing_add(listing, transfer, index,
			            &(struct found){name, type_name(status.st_mode),
			                            status.st_mode & S_IXUSR,
			                            !utf8_is_valid(name)});
		else if (errno != ENOENT)
			break;
	}
	if (errno)
		fail_to_read(transfer, listing, path);
	if (folder)
		closedir(folder);
	else
		fd_close(&fd);
}

/* A cell may share the folder, and may have put a link or a FIFO in the file's place by now. */
static int
open_listed(int top, const char *path)
{
	int fd = nofollow_open_beneath(top, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
	struct stat status;

	if (fd >= 0 && (fstat(fd, &status) < 0 || (errno = EINVAL, !S_ISREG(status.st_mode))))
		fd_close(&fd);
	return fd;
}

static void
send_listed_file(struct transfer *transfer, const struct listing *listing, int top,
                 const struct listed *item)
{
	int fd = open_listed(top, item->path);

	if (fd < 0)
		fail_to_read(transfer, listing, item->path);
	else
		send_file(transfer, (struct outgoing){fd, listing_join(listing->source, item->path),
		                                      listing_join(listing->session, item->path),
		                                      true, .is_executable = item->is_executable});
}

static void
on_folder_made(struct transfer *transfer, void *context UNUSED, const struct json *response)
{
	transfer->entries_done += transfer_succeeded(transfer, response);
}

static void
make_folder(struct transfer *transfer, const struct listing *listing, const char *path)
{
	char *destination = listing_join(listing->session, path);

	transfer_begin_call(transfer, "make_dir", destination);
	transfer_send(transfer, on_folder_made, NULL);
	free(destination);
}

/* Lists the tree, and gives the folders that no write would make, since they are empty. */
static void
list_tree(struct transfer *transfer, struct listing *listing, int top, struct strlist *empty)
{
	for (size_t i = 0; i < listing->count && !transfer->is_stopped; i++) {
		size_t count = listing->count;

		if (!listing->items[i].is_folder) {
			transfer->entries++;
			continue;
		}
		list_folder(transfer, listing, top, i);
		if (listing->count == count)
			strlist_add(empty, listing->items[i].path);
	}
	transfer->entries += empty->count;
}

/* In /tmp a write makes no top folder. Wherever else that fails, the writes will say why. */
static void
on_top_made(struct transfer *transfer UNUSED, void *context UNUSED,
            const struct json *response UNUSED)
{
}

static void
send_folder(struct transfer *transfer, int top, const char *source, const char *destination)
{
	struct strlist empty = {0};
	struct listing listing;

	listing_init(&listing, source, destination);
	list_tree(transfer, &listing, top, &empty);
	if (destination[0] == '/' && listing.count > 1 && !transfer->is_stopped) {
		transfer_begin_call(transfer, "make_dir", destination);
		transfer_send(transfer, on_top_made, NULL);
		transfer_await_all(transfer);
	}
	for (size_t i = 0; i < empty.count && transfer_await_room(transfer); i++)
		make_folder(transfer, &listing, empty.items[i]);
	for (size_t i = 0; i < listing.count && transfer_await_room(transfer); i++)
		if (!listing.items[i].is_folder)
			send_listed_file(transfer, &listing, top, &listing.items[i]);
	strlist_free(&empty);
	listing_free(&listing);
}

bool
check_put(const struct options *options UNUSED, char *const *operands, struct buf *why)
{
	return strcmp(operands[1], "-") != 0 || operands[2] ||
	       fail(why, "standard input needs a PATH to be put at");
}

/* For free(3). As with cp(1), a folder gets the copy under its own name. */
static char *
choose_destination(const char *source, const char *given)
{
	if (given && strcmp(given, ".") != 0 && !ends_with(given, "/"))
		return xstrdup(given);

	char *name = listing_name_of(source);
	char *path = given && ends_with(given, "/") ? listing_join(given, name)
	                                            : xstrdup(*name ? name : ".");

	free(name);
	return path;
}

int
command_put(const struct options *options, char *const *operands)
{
	const char *source = operands[1];
	char *destination = choose_destination(source, operands[2]);
	int fd = strcmp(source, "-") == 0 ? dup(STDIN_FILENO) : open(source, O_RDONLY | O_CLOEXEC);
	struct transfer transfer;
	struct stat status = {0};
	bool ok =
	    ((fd >= 0 && fstat(fd, &status) == 0) || complain("cannot read %s: %m", source)) &&
	    (utf8_is_valid(destination) ||
	     complain("the name %s is not UTF-8; give a PATH that is", destination)) &&
	    transfer_open(&transfer, options, operands[0]);

	if (ok && !S_ISDIR(status.st_mode)) {
		transfer.size = S_ISREG(status.st_mode) ? status.st_size : 0;
		send_file(&transfer, (struct outgoing){fd, xstrdup(source),
		                                       .destination = xstrdup(destination)});
		fd = -1;
	} else if (ok && transfer_begin_folder(&transfer)) {
		send_folder(&transfer, fd, source, destination);
	}
	fd_close(&fd);
	free(destination);
	return ok ? transfer_close(&transfer) : STATUS_FAILED;
}
