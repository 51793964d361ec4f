/* The functions of cellar_worker._native that are about child processes: see _native.pyi. */
#pragma once

#include "worker/python/stable_abi.h"

PyObject *children_note_helper(PyObject *module, PyObject *args);
PyObject *children_note_child(PyObject *module, PyObject *args);
PyObject *children_take_status(PyObject *module, PyObject *args);
PyObject *children_replace_semaphore(PyObject *module, PyObject *args);
PyObject *children_reset_lock(PyObject *module, PyObject *semlock);

/*
 * Before a copy, and in it. These take lists of SemLocks and run no Python code, so no other thread
 * can use a semaphore of the source's. They print any error, since the copy has to go on.
 */
PyObject *children_read_semaphores(PyObject *semlocks);
void children_separate_semaphores(PyObject *locks, PyObject *others, PyObject *values);
