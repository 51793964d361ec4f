#include "worker/python/copy_support.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "common/macros.h"
#include "worker/copy/pages.h"
#include "worker/exits.h"
#include "worker/subprocesses.h"

PyObject *
copy_support_note_helper(PyObject *module UNUSED, PyObject *args)
{
	int pid, with_descendants;

	if (!PyArg_ParseTuple(args, "ip", &pid, &with_descendants))
		return NULL;
	subprocesses_note_helper(pid, with_descendants);
	Py_RETURN_NONE;
}

PyObject *
copy_support_note_child(PyObject *module UNUSED, PyObject *args)
{
	int pid;

	if (!PyArg_ParseTuple(args, "i", &pid))
		return NULL;
	subprocesses_note_child(pid);
	Py_RETURN_NONE;
}

PyObject *
copy_support_take_status(PyObject *module UNUSED, PyObject *args)
{
	int pid;

	return PyArg_ParseTuple(args, "i", &pid) ? PyLong_FromLong(exits_take(pid)) : NULL;
}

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
copy_support_open_for_writing(PyObject *module UNUSED, PyObject *unused UNUSED)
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

/* As in Modules/_asynciomodule.c of 3.10 and 3.11, which no longer change. */
struct running_loop_holder {
	PyObject ob_base;
	PyObject *loop;
	pid_t pid;
};

void
copy_support_adopt_loops(void)
{
	const char *version = Py_GetVersion();

	if (strncmp(version, "3.10.", 5) != 0 && strncmp(version, "3.11.", 5) != 0)
		return;
	/* Those versions export these, but not in the stable ABI. */
	PyThreadState *(*first)(PyInterpreterState *) =
	    dlsym(RTLD_DEFAULT, "PyInterpreterState_ThreadHead");
	PyThreadState *(*next)(PyThreadState *) = dlsym(RTLD_DEFAULT, "PyThreadState_Next");
	PyObject *(*dict_of)(PyThreadState *) = dlsym(RTLD_DEFAULT, "_PyThreadState_GetDict");

	if (!first || !next || !dict_of)
		return;
	for (PyThreadState *thread = first(PyInterpreterState_Get()); thread;
	     thread = next(thread)) {
		PyObject *dict = dict_of(thread);
		struct running_loop_holder *holder =
		    dict ? (void *)PyDict_GetItemString(dict, "__asyncio_running_event_loop__")
		         : NULL;

		if (holder)
			holder->pid = getpid();
	}
}
