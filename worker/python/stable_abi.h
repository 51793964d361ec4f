/* Python's API, as far as one build can use it with every version from 3.10. Include it first. */
#pragma once

#define Py_LIMITED_API 0x030A0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>
