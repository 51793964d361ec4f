#include "helpers/store/content.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "common/fd.h"
#include "helpers/store/list.h"

#define CHUNK_SIZE (64 * KIB)
#define CHUNKS_PER_PAGE 256

struct chunk_writer {
	struct list_writer list;
	struct hash last;
	uint64_t page;
};

/* `data` is NULL for a run of zeros. */
typedef bool chunk_visitor(void *context, uint64_t offset, const char *data, uint64_t len);

static void
add_chunk(struct chunk_writer *writer, uint64_t offset, const char *data, size_t len)
{
	uint64_t stored_offset = htole64(offset), page = offset / CHUNK_SIZE / CHUNKS_PER_PAGE;

	if (len == 0 || (data[0] == 0 && memcmp(data, data + 1, len - 1) == 0))
		return;
	if (page != writer->page)
		list_end_page(&writer->list);
	writer->page = page;
	blob_put(writer->list.db, BLOB_DATA, data, len, &writer->last, NULL);
	list_add(&writer->list,
	         &(struct record){writer->last, (char *)&stored_offset, sizeof(stored_offset)},
	         false);
}

/* What fits in one chunk is named by that chunk, and has no list. */
static struct content
finish(struct chunk_writer *writer, uint64_t size)
{
	if (size > CHUNK_SIZE)
		return (struct content){list_finish(&writer->list), size};
	list_abandon(&writer->list);
	return (struct content){writer->last, size};
}

struct content
content_put_text(struct database *db, const char *text, size_t len)
{
	struct chunk_writer writer = {.list.db = db};

	for (size_t at = 0; at < len; at += CHUNK_SIZE)
		add_chunk(&writer, at, text + at, MIN(CHUNK_SIZE, len - at));
	return finish(&writer, len);
}

/* Short only at the end of the file. */
static ssize_t
read_fully(int fd, char *data, size_t len, uint64_t offset)
{
	size_t done = 0;

	for (ssize_t got;
	     done < len && (got = pread(fd, data + done, len - done, offset + done));) {
		if (got < 0 && errno != EINTR)
			return -1;
		done += MAX(got, 0);
	}
	return done;
}

/* The first chunk from `at` on that may have data. Reading is right wherever seeking fails. */
static uint64_t
skip_hole(int fd, uint64_t at, uint64_t size)
{
	off_t data = size > CHUNK_SIZE ? lseek(fd, at, SEEK_DATA) : (off_t)at;

	if (data < 0)
		return errno == ENXIO ? size : at;
	return data - data % CHUNK_SIZE;
}

bool
content_put_file(struct database *db, int fd, uint64_t size, struct content *content)
{
	static char data[CHUNK_SIZE];
	struct chunk_writer writer = {.list.db = db};

	for (uint64_t at = 0;
	     at < size && !(db && db->fault) && (at = skip_hole(fd, at, size)) < size;
	     at += CHUNK_SIZE) {
		size_t wanted = MIN(CHUNK_SIZE, size - at);
		ssize_t got = read_fully(fd, data, wanted, at);

		if (got < 0) {
			list_abandon(&writer.list);
			return false;
		}
		add_chunk(&writer, at, data, got);
		if ((size_t)got < wanted)
			size = at + got;
	}
	*content = finish(&writer, size);
	return true;
}

struct chunk_reader {
	struct database *db;
	chunk_visitor *visit;
	void *context;
	uint64_t done, size;
	struct buf chunk;
};

static bool
visit_zeros(struct chunk_reader *reader, uint64_t end)
{
	return reader->done == end ||
	       reader->visit(reader->context, reader->done, NULL, end - reader->done);
}

static bool
visit_chunk(struct chunk_reader *reader, const struct hash *hash, uint64_t offset)
{
	struct buf *chunk = &reader->chunk;

	if (!blob_get(reader->db, BLOB_DATA, hash, chunk))
		return false;
	if (offset < reader->done || offset > reader->size || chunk->len > reader->size - offset)
		return blob_fail(reader->db, hash, "lies outside its file");
	bool ok = visit_zeros(reader, offset) &&
	          reader->visit(reader->context, offset, chunk->data, chunk->len);

	reader->done = offset + chunk->len;
	return ok;
}

static bool
visit_list(struct chunk_reader *reader, const struct hash *hash)
{
	struct list_reader list;
	struct record record;
	bool ok = true;

	list_open(&list, reader->db, hash);
	while (ok && list_next(&list, &record)) {
		uint64_t offset = UINT64_MAX;

		if (record.len == sizeof(offset))
			memcpy(&offset, record.data, sizeof(offset));
		ok = visit_chunk(reader, &record.child, le64toh(offset));
	}
	list_close(&list);
	return ok && !reader->db->fault;
}

static bool
visit_all(struct database *db, const struct content *content, chunk_visitor *visit, void *context)
{
	struct chunk_reader reader = {db, visit, context, .size = content->size};
	bool ok = hash_is_nothing(&content->hash) ||
	          (content->size > CHUNK_SIZE ? visit_list(&reader, &content->hash)
	                                      : visit_chunk(&reader, &content->hash, 0));

	buf_free(&reader.chunk);
	return ok && visit_zeros(&reader, content->size);
}

/* The file is cut short only if it must be, since that would crash a kernel that has it mapped. */
static bool
write_chunk(void *context, uint64_t offset, const char *data, uint64_t len)
{
	int fd = *(int *)context;

	if (data)
		return lseek(fd, offset, SEEK_SET) >= 0 && fd_write_all(fd, data, len);
	return fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, len) == 0 ||
	       ftruncate(fd, offset) == 0;
}

bool
content_write(struct database *db, const struct content *content, int fd)
{
	return visit_all(db, content, write_chunk, &fd) && ftruncate(fd, content->size) == 0;
}

static bool
append_chunk(void *out, uint64_t offset UNUSED, const char *data, uint64_t len)
{
	if (data)
		buf_add(out, data, len);
	else
		while (len-- > 0)
			buf_add_char(out, '\0');
	return true;
}

bool
content_read(struct database *db, const struct content *content, struct buf *out)
{
	return visit_all(db, content, append_chunk, out);
}

static bool
ignore_chunk(void *context UNUSED, uint64_t offset UNUSED, const char *data UNUSED,
             uint64_t len UNUSED)
{
	return true;
}

bool
content_verify(struct database *db, const struct content *content)
{
	return visit_all(db, content, ignore_chunk, NULL);
}
