/* open_for_writing() of cellar_worker/_native.pyi. Every copy calls it, so it is in C. */
#pragma once

#include "worker/python/stable_abi.h"

PyObject *open_files_list_writable(PyObject *module, PyObject *unused);
