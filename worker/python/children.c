#include "worker/python/children.h"

#include <fcntl.h>
#include <semaphore.h>
#include <sys/mman.h>

#include "worker/leftovers.h"

PyObject *
children_note_helper(PyObject *module UNUSED, PyObject *args)
{
	int pid, with_descendants;

	if (!PyArg_ParseTuple(args, "ip", &pid, &with_descendants))
		return NULL;
	leftovers_note_helper(pid, with_descendants);
	Py_RETURN_NONE;
}

/* sem_open(3) maps a page for each semaphore. With an old size of 0, mremap() maps it again. */
static bool
map_over(sem_t *old, sem_t *new)
{
	return mremap(new, 0, sizeof(*new), MREMAP_MAYMOVE | MREMAP_FIXED, old) != MAP_FAILED;
}

static bool
replace_with_named(sem_t *old, unsigned value, const char *name)
{
	sem_t *new = sem_open(name, O_CREAT | O_EXCL, 0600, value);

	if (new == SEM_FAILED)
		return false;
	bool ok = map_over(old, new);

	return sem_close(new) == 0 && ok;
}

static bool
replace_with_unnamed(sem_t *old, unsigned value)
{
	sem_t *new =
	    mmap(NULL, sizeof(*new), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (new == MAP_FAILED)
		return false;
	bool ok = sem_init(new, true, value) == 0 && map_over(old, new);

	return munmap(new, sizeof(*new)) == 0 && ok;
}

PyObject *
children_replace_semaphore(PyObject *module UNUSED, PyObject *args)
{
	PyObject *handle;
	const char *name;
	unsigned value;
	sem_t *old;

	if (!PyArg_ParseTuple(args, "OIz", &handle, &value, &name))
		return NULL;
	if (!(old = PyLong_AsVoidPtr(handle)))
		return PyErr_Occurred() ? NULL : PyErr_Format(PyExc_ValueError, "no semaphore");
	if (!(name ? replace_with_named(old, value, name) : replace_with_unnamed(old, value)))
		return PyErr_SetFromErrno(PyExc_OSError);
	Py_RETURN_NONE;
}
