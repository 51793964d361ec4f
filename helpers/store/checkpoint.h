/* What one checkpoint holds, under a single hash: a history, and perhaps a tree of files. */
#pragma once

#include "helpers/store/content.h"

struct checkpoint {
	struct content history;
	bool has_files;
	struct hash files;
};

struct hash checkpoint_put(struct database *db, const struct checkpoint *checkpoint);
bool checkpoint_get(struct database *db, const struct hash *root, struct checkpoint *checkpoint);

/* checkpoint_get(), and then reads every blob. */
bool checkpoint_verify(struct database *db, const struct hash *root, struct checkpoint *checkpoint);
