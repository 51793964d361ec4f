/* What cellar_worker._native does to multiprocessing's semaphores: see _native.pyi. */
#pragma once

#include "worker/python/stable_abi.h"

PyObject *semaphores_replace(PyObject *module, PyObject *args);
PyObject *semaphores_reset_lock(PyObject *module, PyObject *semlock);

/*
 * Call the first before a copy, and the second in the copy. Both take lists of SemLocks and run no
 * Python code, so no other thread can use the source's semaphores. Errors are only printed, since
 * the copy has to continue.
 */
PyObject *semaphores_read(PyObject *semlocks);
void semaphores_separate(PyObject *locks, PyObject *others, PyObject *values);
