#include "helpers/tracker/garbage.h"

#include "common/path.h"
#include "protocol/json_write.h"

static struct strlist paths;

void
garbage_add(const char *path)
{
	strlist_adopt(&paths, path_absolute(NULL, path));
}

void
garbage_put(struct buf *reply)
{
	json_put_any_strings(reply, "garbage", &paths);
	strlist_free(&paths);
}
