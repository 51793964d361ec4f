/* Writing to the standard streams, which have no buffer. See cellar_worker/_native.pyi. */
#pragma once

#include "worker/python/stable_abi.h"

PyObject *output_write_all(PyObject *module, PyObject *const *args, Py_ssize_t count);
PyObject *output_gather_prints(PyObject *module, PyObject *args);
