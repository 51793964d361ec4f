/* The C helpers with which the Python kernel tracks its children, files and loops across a copy. */
#pragma once

#include "worker/python/stable_abi.h"

/* Functions of cellar_worker._native: see _native.pyi. */
PyObject *copy_support_note_helper(PyObject *module, PyObject *args);
PyObject *copy_support_note_child(PyObject *module, PyObject *args);
PyObject *copy_support_take_status(PyObject *module, PyObject *args);
PyObject *copy_support_open_for_writing(PyObject *module, PyObject *unused);

/*
 * Before Python 3.12, asyncio notes the pid beside each thread's running loop, and in another
 * process says that no loop is running. This updates the pid. Call in a copy that has threads,
 * before the interpreter's lock is released.
 */
void copy_support_adopt_loops(void);
