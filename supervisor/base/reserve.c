#include "supervisor/base/reserve.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/alloc.h"
#include "supervisor/base/home.h"

/* run/, and a folder and a socket in it for each of the two roles. */
static const char *const folders[] = {"reserve", "reserve/1", "reserve/2", "reserve/3",
                                      "reserve/4"};

void
reserve_fill(void)
{
	bool ok = true;

	for (size_t i = 0; ok && i < COUNT_OF(folders); i++) {
		char *path = home_path(folders[i]);

		ok = mkdir(path, 0700) == 0 || errno == EEXIST;
		free(path);
	}
}

bool
reserve_spend(void)
{
	bool spent = false;

	for (size_t i = COUNT_OF(folders); !spent && i > 0; i--) {
		char *path = home_path(folders[i - 1]);

		spent = rmdir(path) == 0;
		free(path);
	}
	return spent;
}
