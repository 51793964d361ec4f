#include "helpers/store/checkpoint.h"

#include <endian.h>
#include <string.h>

#include "helpers/store/list.h"
#include "helpers/store/restore.h"

struct hash
checkpoint_put(struct database *db, const struct checkpoint *checkpoint)
{
	struct list_writer list = {.db = db};
	uint64_t size = htole64(checkpoint->history.size);

	list_add(&list, &(struct record){checkpoint->history.hash, (char *)&size, sizeof(size)},
	         false);
	if (checkpoint->has_files)
		list_add(&list, &(struct record){checkpoint->files, "", 0}, false);
	return list_finish(&list);
}

bool
checkpoint_get(struct database *db, const struct hash *root, struct checkpoint *checkpoint)
{
	struct list_reader list;
	struct record record;
	uint64_t size;

	*checkpoint = (struct checkpoint){0};
	list_open(&list, db, root);
	if (list_next(&list, &record) && record.len == sizeof(size)) {
		memcpy(&size, record.data, sizeof(size));
		checkpoint->history = (struct content){record.child, le64toh(size)};
		if ((checkpoint->has_files = list_next(&list, &record)))
			checkpoint->files = record.child;
	} else {
		blob_fail(db, root, "is not a checkpoint");
	}
	list_close(&list);
	return !db->fault;
}

bool
checkpoint_verify(struct database *db, const struct hash *root, struct checkpoint *checkpoint)
{
	return checkpoint_get(db, root, checkpoint) && content_verify(db, &checkpoint->history) &&
	       verify_tree(db, &checkpoint->files);
}
