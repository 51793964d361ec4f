#include "worker/python/children.h"

#include "worker/exits.h"
#include "worker/subprocesses.h"

PyObject *
children_note_helper(PyObject *module UNUSED, PyObject *args)
{
	int pid, with_descendants;

	if (!PyArg_ParseTuple(args, "ip", &pid, &with_descendants))
		return NULL;
	subprocesses_note_helper(pid, with_descendants);
	Py_RETURN_NONE;
}

PyObject *
children_note_child(PyObject *module UNUSED, PyObject *args)
{
	int pid;

	if (!PyArg_ParseTuple(args, "i", &pid))
		return NULL;
	subprocesses_note_child(pid);
	Py_RETURN_NONE;
}

PyObject *
children_take_status(PyObject *module UNUSED, PyObject *args)
{
	int pid;

	return PyArg_ParseTuple(args, "i", &pid) ? PyLong_FromLong(exits_take(pid)) : NULL;
}
