/*
 * A stored sequence of records, named by one hash: a folder's entries, or a file's chunks. It is
 * cut into pages where the writer says, so that a change to one record costs one page. The empty
 * list is the hash of nothing.
 */
#pragma once

#include "helpers/store/blobs.h"

struct record {
	struct hash child; /* the blob that it keeps alive, or nothing */
	const char *data;
	size_t len;
};

/* Set `db`, or leave it NULL only to work out the hash. The rest starts as zeros. */
struct list_writer {
	struct database *db;
	struct buf page, index;
	bool is_page_changed;
};

/* `is_inherited` says that the last checkpoint had this child here, which saves looking for it. */
void list_add(struct list_writer *writer, const struct record *record, bool is_inherited);
void list_end_page(struct list_writer *writer);

/* Stores the rest, and frees the writer. */
struct hash list_finish(struct list_writer *writer);
void list_abandon(struct list_writer *writer);

struct list_reader {
	struct database *db;
	struct buf page, index;
	size_t in_page, in_index; /* where the next records are */
};

void list_open(struct list_reader *reader, struct database *db, const struct hash *list);

/* False at the end, and on failure. The record's data is valid until the next call. */
bool list_next(struct list_reader *reader, struct record *record);
void list_close(struct list_reader *reader);
