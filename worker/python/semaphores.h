/* What cellar_worker._native does to multiprocessing's semaphores: see _native.pyi. */
#pragma once

#include "worker/python/stable_abi.h"

PyObject *semaphores_replace(PyObject *module, PyObject *args);
PyObject *semaphores_reset_lock(PyObject *module, PyObject *semlock);

/*
 * Before a copy, and in it. These take lists of SemLocks and run no Python code, so no other thread
 * can use a semaphore of the source's. They print any error, since the copy has to go on.
 */
PyObject *semaphores_read(PyObject *semlocks);
void semaphores_separate(PyObject *locks, PyObject *others, PyObject *values);
