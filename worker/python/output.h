/* Writing to the standard streams, which have no buffer. See cellar_worker/_native.pyi. */
#pragma once

#include "worker/python/stable_abi.h"

#include <stdbool.h>

PyObject *output_write_all(PyObject *module, PyObject *const *args, Py_ssize_t count);
PyObject *output_gather_prints(PyObject *module, PyObject *args);
PyObject *output_route(PyObject *module, PyObject *function);

/* While this is on, text for one of descriptors 1 and 2 waits until the other has been read. */
void output_keep_order(bool keeps);
