#include "helpers/store/list.h"

#include <endian.h>
#include <string.h>

/* A node is one of these bytes, and then records. Those of an index name pages. */
enum level {
	LEVEL_PAGE,
	LEVEL_INDEX,
};

struct heading {
	struct hash child;
	uint32_t len;
};

static void
append(struct buf *node, enum level level, const struct record *record)
{
	struct heading heading = {record->child, htole32(record->len)};

	if (node->len == 0)
		buf_add_char(node, level);
	buf_add(node, &heading, sizeof(heading));
	buf_add(node, record->data, record->len);
}

/* Returns the size of the record at `at`, or 0 if there is no whole record. */
static size_t
parse(const struct buf *node, size_t at, struct record *record)
{
	struct heading heading;

	if (node->len < at + sizeof(heading))
		return 0;
	memcpy(&heading, node->data + at, sizeof(heading));
	at += sizeof(heading);
	*record = (struct record){heading.child, node->data + at, le32toh(heading.len)};
	return record->len <= node->len - at ? sizeof(heading) + record->len : 0;
}

static struct hash
put_node(struct database *db, const struct buf *node, bool is_changed)
{
	struct record record;
	struct hash hash;
	bool is_new = false;
	int64_t id = blob_put(db, BLOB_NODE, node->data, node->len, &hash, &is_new);

	/* A node that is there already may have lost a child, which has just been stored again. */
	if (db && (is_new || is_changed))
		for (size_t at = 1, size; (size = parse(node, at, &record)); at += size)
			if (!hash_is_nothing(&record.child))
				blob_link(db, id, &record.child);
	return hash;
}

void
list_add(struct list_writer *writer, const struct record *record, bool is_inherited)
{
	append(&writer->page, LEVEL_PAGE, record);
	writer->is_page_changed |= !is_inherited;
}

void
list_end_page(struct list_writer *writer)
{
	if (writer->page.len == 0)
		return;
	struct hash page = put_node(writer->db, &writer->page, writer->is_page_changed);

	append(&writer->index, LEVEL_INDEX, &(struct record){page, "", 0});
	buf_truncate(&writer->page, 0);
	writer->is_page_changed = false;
}

struct hash
list_finish(struct list_writer *writer)
{
	struct record first = {0};

	list_end_page(writer);
	/* A single page needs no index. */
	if (writer->index.len > 1 + parse(&writer->index, 1, &first))
		first.child = put_node(writer->db, &writer->index, true);
	list_abandon(writer);
	return first.child;
}

void
list_abandon(struct list_writer *writer)
{
	buf_free(&writer->page);
	buf_free(&writer->index);
}

static void
load(struct list_reader *reader, const struct hash *hash)
{
	if (!blob_get(reader->db, BLOB_NODE, hash, &reader->page))
		return;
	char level = reader->page.data[0];

	reader->in_page = 1;
	if (level == LEVEL_INDEX && reader->index.len == 0) {
		reader->in_index = 1;
		reader->index = reader->page;
		reader->page = (struct buf){0};
	} else if (level != LEVEL_PAGE) {
		blob_fail(reader->db, hash, "is not a page");
	}
}

void
list_open(struct list_reader *reader, struct database *db, const struct hash *list)
{
	*reader = (struct list_reader){.db = db};
	if (!hash_is_nothing(list))
		load(reader, list);
}

bool
list_next(struct list_reader *reader, struct record *record)
{
	for (size_t size; !reader->db->fault;) {
		if ((size = parse(&reader->page, reader->in_page, record))) {
			reader->in_page += size;
			return true;
		}
		if (!(size = parse(&reader->index, reader->in_index, record)))
			break;
		reader->in_index += size;
		load(reader, &record->child);
	}
	return false;
}

void
list_close(struct list_reader *reader)
{
	buf_free(&reader->page);
	buf_free(&reader->index);
}
