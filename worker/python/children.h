/* The functions of cellar_worker._native that are about child processes: see _native.pyi. */
#pragma once

#include "worker/python/stable_abi.h"

PyObject *children_note_helper(PyObject *module, PyObject *args);
PyObject *children_note_child(PyObject *module, PyObject *args);
PyObject *children_take_status(PyObject *module, PyObject *args);
