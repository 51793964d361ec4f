/*
 * A file system of empty folders, which a test stops to make a mount hang.
 *
 * usage: empty_fuse SECONDS-TO-CACHE-NAMES MOUNTPOINT
 */
#define FUSE_USE_VERSION 31
#include <errno.h>
#include <fuse3/fuse.h>
#include <stdlib.h>
#include <string.h>

static double entry_timeout;

static void *
init(struct fuse_conn_info *connection, struct fuse_config *config)
{
	config->entry_timeout = entry_timeout;
	config->attr_timeout = 0;
	return NULL;
}

static int
getattr(const char *path, struct stat *status, struct fuse_file_info *file)
{
	*status = (struct stat){.st_mode = S_IFDIR | 0755, .st_nlink = 2};
	return strcmp(path, "/") == 0 || strcmp(path, "/work") == 0 ? 0 : -ENOENT;
}

static int
list(const char *path, void *out, fuse_fill_dir_t fill, off_t offset, struct fuse_file_info *file,
     enum fuse_readdir_flags flags)
{
	return strcmp(path, "/") == 0 ? fill(out, "work", NULL, 0, 0) : 0;
}

int
main(int argc, char **argv)
{
	static const struct fuse_operations operations = {
	    .init = init, .getattr = getattr, .readdir = list};

	if (argc != 3)
		return 2;
	entry_timeout = atof(argv[1]);

	char *words[] = {argv[0], "-f", "-s", argv[2], NULL};

	return fuse_main(4, words, &operations, NULL);
}
