#include "worker/python/semaphores.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <semaphore.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "common/macros.h"

/* sem_open(3) maps a page for each semaphore. With an old size of 0, mremap() maps it again. */
static bool
move_contents(sem_t *old, sem_t *new)
{
	void *former = mremap(old, 0, sizeof(*old), MREMAP_MAYMOVE);

	if (former == MAP_FAILED)
		return false;
	/*
	 * The copy includes the count of waiters, which are woken so that they wait on the new
	 * page.
	 */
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

/* NULL with an exception if there is none. */
static sem_t *
semaphore_of(PyObject *semlock)
{
	PyObject *handle = PyObject_GetAttrString(semlock, "handle");
	sem_t *semaphore = handle ? PyLong_AsVoidPtr(handle) : NULL;

	Py_XDECREF(handle);
	if (!semaphore && !PyErr_Occurred())
		PyErr_Format(PyExc_ValueError, "no semaphore");
	return semaphore;
}

PyObject *
semaphores_replace(PyObject *module UNUSED, PyObject *args)
{
	PyObject *semlock;
	const char *name;
	sem_t *semaphore;

	if (!PyArg_ParseTuple(args, "Os", &semlock, &name) || !(semaphore = semaphore_of(semlock)))
		return NULL;
	if (!move_to_file(semaphore, name))
		return PyErr_SetFromErrno(PyExc_OSError);
	Py_RETURN_NONE;
}

static PyObject *
set_value(PyObject *semlock, int wanted)
{
	sem_t *semaphore = semaphore_of(semlock);
	int value;

	if (!semaphore)
		return NULL;
	bool ok = sem_getvalue(semaphore, &value) == 0;

	for (; ok && value < wanted; value++)
		ok = sem_post(semaphore) == 0;
	/* A thread that was waiting may get there first. */
	for (; ok && value > wanted; value--)
		ok = sem_trywait(semaphore) == 0 || errno == EAGAIN;
	if (!ok)
		return PyErr_SetFromErrno(PyExc_OSError);
	Py_RETURN_NONE;
}

/* No Python code runs here, so no other thread can take or release the lock meanwhile. */
PyObject *
semaphores_reset_lock(PyObject *module UNUSED, PyObject *semlock)
{
	PyObject *count = PyObject_CallMethod(semlock, "_count", NULL);

	if (!count)
		return NULL;
	bool is_held = PyLong_AsLong(count) > 0;

	Py_DECREF(count);
	return set_value(semlock, !is_held);
}

static bool
note_value(PyObject *values, PyObject *semlock)
{
	PyObject *value = PyObject_CallMethod(semlock, "_get_value", NULL);
	bool ok = value && PyList_Append(values, value) == 0;

	Py_XDECREF(value);
	return ok;
}

PyObject *
semaphores_read(PyObject *semlocks)
{
	PyObject *values = PyList_New(0);

	for (Py_ssize_t i = 0; values && i < PyList_Size(semlocks); i++)
		if (!note_value(values, PyList_GetItem(semlocks, i)))
			Py_CLEAR(values);
	if (!values)
		PyErr_WriteUnraisable(NULL);
	return values;
}

/* `value` is NULL for a lock. */
static void
separate(PyObject *semlock, PyObject *value)
{
	sem_t *semaphore = semaphore_of(semlock);
	PyObject *done = NULL;

	if (semaphore && !move_to_memory(semaphore))
		PyErr_SetFromErrno(PyExc_OSError);
	else if (semaphore)
		done = value ? set_value(semlock, (int)PyLong_AsLong(value))
		             : semaphores_reset_lock(NULL, semlock);
	if (!done)
		PyErr_WriteUnraisable(semlock);
	Py_XDECREF(done);
}

void
semaphores_separate(PyObject *locks, PyObject *others, PyObject *values)
{
	for (Py_ssize_t i = 0; i < PyList_Size(locks); i++)
		separate(PyList_GetItem(locks, i), NULL);
	for (Py_ssize_t i = 0; values && i < PyList_Size(values); i++)
		separate(PyList_GetItem(others, i), PyList_GetItem(values, i));
}
