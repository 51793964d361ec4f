#include "worker/python/open_files.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "common/macros.h"
#include "worker/copy/pages.h"

/* Also false for a descriptor that has been closed since it was listed. */
static bool
is_writable_file(int fd, struct stat *status)
{
	struct statfs system;
	int flags;

	return fstat(fd, status) == 0 && S_ISREG(status->st_mode) &&
	       (flags = fcntl(fd, F_GETFL)) >= 0 && (flags & O_ACCMODE) != O_RDONLY &&
	       !(fstatfs(fd, &system) == 0 && system.f_type == PROC_SUPER_MAGIC);
}

PyObject *
open_files_list_writable(PyObject *module UNUSED, PyObject *unused UNUSED)
{
	static struct pages numbers;
	struct stat status;

	if (!pages_list_descriptors(&numbers))
		return PyErr_SetFromErrno(PyExc_OSError);
	PyObject *found = PyList_New(0);

	PAGES_FOREACH (const int, fd, &numbers) {
		if (!found || !is_writable_file(*fd, &status))
			continue;
		PyObject *pair = Py_BuildValue("iK", *fd, (unsigned long long)status.st_ino);

		if (!pair || PyList_Append(found, pair) < 0)
			Py_CLEAR(found);
		Py_XDECREF(pair);
	}
	return found;
}
