#include "worker/python/children.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/syscall.h>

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
move_contents(sem_t *old, sem_t *new)
{
	void *former = mremap(old, 0, sizeof(*old), MREMAP_MAYMOVE);

	if (former == MAP_FAILED)
		return false;
	/* With its count of waiters, which are then woken so that they wait on the new page. */
	memcpy(new, old, sizeof(*new));
	bool ok = mremap(new, 0, sizeof(*new), MREMAP_MAYMOVE | MREMAP_FIXED, old) != MAP_FAILED &&
	          syscall(SYS_futex, former, FUTEX_WAKE, INT_MAX, NULL, NULL, 0) >= 0;

	return munmap(former, sizeof(*old)) == 0 && ok;
}

static bool
move_to_file(sem_t *old, const char *name)
{
	sem_t *new = sem_open(name, O_CREAT | O_EXCL, 0600, 0);

	if (new == SEM_FAILED)
		return false;
	bool ok = move_contents(old, new);

	return sem_close(new) == 0 && ok;
}

static bool
move_to_memory(sem_t *old)
{
	sem_t *new =
	    mmap(NULL, sizeof(*new), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (new == MAP_FAILED)
		return false;
	bool ok = move_contents(old, new);

	return munmap(new, sizeof(*new)) == 0 && ok;
}

static bool
set_lock(sem_t *lock, bool is_held)
{
	int value;

	if (sem_getvalue(lock, &value) < 0)
		return false;
	return is_held == (value == 0) || (is_held ? sem_trywait(lock) : sem_post(lock)) == 0;
}

/* No Python code runs in here, so no other thread takes or releases the lock half way. */
PyObject *
children_replace_semaphore(PyObject *module UNUSED, PyObject *args)
{
	PyObject *semlock, *handle, *count;
	const char *name;
	int resets_lock;

	if (!PyArg_ParseTuple(args, "Ozp", &semlock, &name, &resets_lock) ||
	    !(handle = PyObject_GetAttrString(semlock, "handle")))
		return NULL;
	sem_t *semaphore = PyLong_AsVoidPtr(handle);

	Py_DECREF(handle);
	if (!semaphore)
		return PyErr_Occurred() ? NULL : PyErr_Format(PyExc_ValueError, "no semaphore");
	if (!(count = PyObject_CallMethod(semlock, "_count", NULL)))
		return NULL;
	bool is_held = PyLong_AsLong(count) > 0;

	Py_DECREF(count);
	if (!(name ? move_to_file(semaphore, name) : move_to_memory(semaphore)) ||
	    (resets_lock && !set_lock(semaphore, is_held)))
		return PyErr_SetFromErrno(PyExc_OSError);
	Py_RETURN_NONE;
}
