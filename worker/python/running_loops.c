#include "worker/python/stable_abi.h"

#include <dlfcn.h>

#include "worker/python/running_loops.h"

/* As in Modules/_asynciomodule.c of 3.10 and 3.11, which no longer change. */
struct running_loop_holder {
	PyObject ob_base;
	PyObject *loop;
	pid_t pid;
};

void
running_loops_adopt(void)
{
	const char *version = Py_GetVersion();

	if (strncmp(version, "3.10.", 5) != 0 && strncmp(version, "3.11.", 5) != 0)
		return;
	/* Those versions export these, but not in the stable ABI. */
	PyThreadState *(*first)(PyInterpreterState *) =
	    dlsym(RTLD_DEFAULT, "PyInterpreterState_ThreadHead");
	PyThreadState *(*next)(PyThreadState *) = dlsym(RTLD_DEFAULT, "PyThreadState_Next");
	PyObject *(*dict_of)(PyThreadState *) = dlsym(RTLD_DEFAULT, "_PyThreadState_GetDict");

	if (!first || !next || !dict_of)
		return;
	for (PyThreadState *thread = first(PyInterpreterState_Get()); thread;
	     thread = next(thread)) {
		PyObject *dict = dict_of(thread);
		struct running_loop_holder *holder =
		    dict ? (void *)PyDict_GetItemString(dict, "__asyncio_running_event_loop__")
		         : NULL;

		if (holder)
			holder->pid = getpid();
	}
}
