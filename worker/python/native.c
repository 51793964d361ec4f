/* The module cellar_worker._native, whose contract is in cellar_worker/_native.pyi. */
#include "worker/python/stable_abi.h"

#include <fcntl.h>

#include "common/utf8.h"
#include "worker/copies.h"
#include "worker/copy/threads.h"
#include "worker/forker.h"
#include "worker/interrupts.h"
#include "worker/jobs.h"
#include "worker/piped_input.h"
#include "worker/python/copy_support.h"
#include "worker/python/output.h"
#include "worker/python/semaphores.h"
#include "worker/python/sigint.h"
#include "worker/system.h"
#include "worker/worker_calls.h"

static struct job job;
static bool job_is_open;

/* Copies of descriptors 0 to 2, which a file object that a cell wraps around them may close. */
static int spares[STDERR_FILENO + 1];

static PyObject *
serve_forks(PyObject *module UNUSED, PyObject *list)
{
	struct strlist paths = {0};
	Py_ssize_t count = PyList_Size(list);

	for (Py_ssize_t i = 0; i < count; i++) {
		PyObject *path;

		if (!PyUnicode_FSConverter(PyList_GetItem(list, i), &path))
			break;
		strlist_add(&paths, PyBytes_AsString(path));
		Py_DECREF(path);
	}
	if (!PyErr_Occurred() && (setvbuf(stdout, NULL, _IONBF, 0) != 0 || fflush(NULL) != 0))
		PyErr_SetFromErrno(PyExc_OSError);
	if (PyErr_Occurred()) {
		strlist_free(&paths);
		return NULL;
	}

	/* Once for all the forks: no Python code runs in the template again. */
	PyOS_BeforeFork();
	int channel = forker_serve(&paths);
	PyOS_AfterFork_Child();

	/* Freeing `paths` would copy the pages that it shares with the template. */
	jobs_init(channel);
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		if ((spares[fd] = fcntl(fd, F_DUPFD_CLOEXEC, channel)) < 0)
			return PyErr_SetFromErrno(PyExc_OSError);
	return sigint_reset() ? Py_NewRef(Py_None) : NULL;
}

static PyObject *
ready(PyObject *module UNUSED, PyObject *has_ipython)
{
	jobs_ready_with(&(struct ready_report){.has_ipython = has_ipython == Py_True});
	Py_RETURN_NONE;
}

static PyObject *
is_idle(PyObject *module UNUSED, PyObject *unused UNUSED)
{
	return PyBool_FromLong(jobs_none_arrives_soon());
}

static PyObject *
job_is_waiting(PyObject *module UNUSED, PyObject *unused UNUSED)
{
	return PyBool_FromLong(jobs_one_is_waiting());
}

static PyObject *
begin_idling(PyObject *module UNUSED, PyObject *unused UNUSED)
{
	jobs_begin_idling();
	return PyLong_FromLong(jobs_channel());
}

static PyObject *
interrupt_thread(PyObject *module UNUSED, PyObject *number)
{
	unsigned long ident = PyLong_AsUnsignedLong(number);

	if (PyErr_Occurred())
		return NULL;
	PyThreadState_SetAsyncExc(ident, PyExc_KeyboardInterrupt);
	Py_RETURN_NONE;
}

static PyObject *
report_cold_cache(PyObject *module UNUSED, PyObject *unused UNUSED)
{
	jobs_report_cold_cache();
	Py_RETURN_NONE;
}

static PyObject *
repeat(PyObject *module UNUSED, PyObject *step)
{
	static const char name[] = "RuntimeError";
	static const char message[] =
	    "the kernel could not finish the request: its stderr says why";

	for (;;) {
		PyObject *result = PyObject_CallNoArgs(step);

		if (!result)
			PyErr_WriteUnraisable(NULL);
		Py_XDECREF(result);
		if (!jobs_is_worker())
			_exit(1);
		if (job_is_open) {
			jobs_put(RECORD_ERROR_NAME, name, sizeof(name) - 1);
			jobs_put(RECORD_ERROR_MESSAGE, message, sizeof(message) - 1);
			jobs_finish(OUTCOME_RAISED, 1, 0);
			job_is_open = false;
		}
	}
	return NULL;
}

static void
reopen_standard_descriptors(void)
{
	/* This fails only if a cell has closed the spare too, which cannot be repaired. */
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0)
			(void)dup2(spares[fd], fd);
}

static PyObject *
next_job(PyObject *module UNUSED, PyObject *unused UNUSED)
{
	for (bool got = false; !got;) {
		if (PyErr_CheckSignals() < 0)
			return NULL;
		/* A signal handler may have forked. */
		if (!jobs_is_worker())
			_exit(0);
		PyThreadState *thread = PyEval_SaveThread();
		got = jobs_next(&job) && !copies_reuse(&job);
		PyEval_RestoreThread(thread);
	}
	job_is_open = job.kind != JOB_ENVIRONMENT && job.kind != JOB_COPY;
	reopen_standard_descriptors();
	if (job.kind == JOB_EXECUTE)
		output_keep_order(job.flags & JOB_STREAMED);

	/* The supervisor's own environment need not be UTF-8. */
	PyObject *text = PyUnicode_DecodeUTF8(
	    job.text, job.kind == JOB_COPY ? 0 : (Py_ssize_t)job.len, "surrogateescape");
	PyObject *cwd = job.cwd_len > 0 && text
	                    ? PyUnicode_FromStringAndSize(job.cwd, (Py_ssize_t)job.cwd_len)
	                    : Py_NewRef(Py_None);

	return Py_BuildValue("iNNIIN", job.kind, text, cwd, job.flags, job.cursor,
	                     PyBytes_FromStringAndSize(job.context, (Py_ssize_t)job.context_len));
}

static PyObject *
interruptible(PyObject *module UNUSED, PyObject *args)
{
	PyObject *function = PyTuple_GetItem(args, 0), *type, *value, *traceback;
	PyObject *rest = function ? PyTuple_GetSlice(args, 1, PY_SSIZE_T_MAX) : NULL;

	if (!rest)
		return NULL;
	interrupts_open();
	PyObject *result = PyErr_CheckSignals() < 0 ? NULL : PyObject_Call(function, rest, NULL);
	interrupts_close();

	/* A signal that Python has noted but not acted on belongs to this call, not the next. */
	PyErr_Fetch(&type, &value, &traceback);
	Py_DECREF(rest);
	if (!sigint_reset() || PyErr_CheckSignals() < 0)
		Py_CLEAR(result);
	if (type)
		PyErr_Restore(type, value, traceback);
	return result;
}

static bool has_prepared_fork;

static void
prepare_fork(void)
{
	PyOS_BeforeFork();
	has_prepared_fork = true;
}

static PyObject *
copy(PyObject *module UNUSED, PyObject *args)
{
	PyObject *locks, *semaphores;
	int runs_when_idle;

	if (!PyArg_ParseTuple(args, "O!O!p", &PyList_Type, &locks, &PyList_Type, &semaphores,
	                      &runs_when_idle))
		return NULL;
	has_prepared_fork = false;

	PyObject *values = semaphores_read(semaphores);
	struct copy made = copies_make(&job, prepare_fork, runs_when_idle);

	if (made.is_copy)
		semaphores_separate(locks, semaphores, values);
	Py_XDECREF(values);
	if (has_prepared_fork)
		(made.is_copy ? PyOS_AfterFork_Child : PyOS_AfterFork_Parent)();
	if (!made.is_copy)
		Py_RETURN_NONE;
	if (made.has_threads)
		copy_support_adopt_loops();
	return Py_BuildValue("IN", made.flags, PyBool_FromLong(made.has_threads));
}

static PyObject *
copy_is_ready(PyObject *module UNUSED, PyObject *unused UNUSED)
{
	copies_ready();
	Py_RETURN_NONE;
}

static PyObject *
new_thread_id(PyObject *module UNUSED, PyObject *args)
{
	int id;

	return PyArg_ParseTuple(args, "i", &id) ? PyLong_FromLong(threads_new_id(id)) : NULL;
}

static PyObject *
is_worker(PyObject *module UNUSED, PyObject *unused UNUSED)
{
	return PyBool_FromLong(jobs_is_worker());
}

/* A string's UTF-8, valid while it and `scratch` are. A lone surrogate becomes U+FFFD. */
static const char *
encode(PyObject *string, size_t *len, struct buf *scratch)
{
	Py_ssize_t size;
	const char *text = PyUnicode_AsUTF8AndSize(string, &size);

	if (text) {
		*len = size;
		return text;
	}
	PyErr_Clear();
	PyObject *bytes = PyUnicode_AsEncodedString(string, "utf-8", "surrogatepass");
	if (!bytes)
		return NULL;
	*len = PyBytes_Size(bytes);
	buf_add(scratch, PyBytes_AsString(bytes), *len);
	Py_DECREF(bytes);
	for (size_t at = 0; (at += utf8_valid_prefix(scratch->data + at, *len - at)) < *len;)
		memcpy(scratch->data + at, UTF8_REPLACEMENT, sizeof(UTF8_REPLACEMENT) - 1);
	return buf_string(scratch);
}

static PyObject *
put(PyObject *module UNUSED, PyObject *args)
{
	struct buf scratch = {0};
	PyObject *string;
	const char *text;
	size_t len;
	int field;

	if (!PyArg_ParseTuple(args, "iU", &field, &string) ||
	    !(text = encode(string, &len, &scratch)))
		return NULL;
	jobs_put(field, text, len);
	buf_free(&scratch);
	Py_RETURN_NONE;
}

static PyObject *
guard(PyObject *module UNUSED, PyObject *args)
{
	struct buf scratch = {0};
	const char *kind, *message;
	PyObject *string;
	size_t len;

	if (!PyArg_ParseTuple(args, "sU", &kind, &string) ||
	    !(message = encode(string, &len, &scratch)))
		return NULL;
	jobs_guard(kind, message);
	buf_free(&scratch);
	Py_RETURN_NONE;
}

static PyObject *
finish(PyObject *module UNUSED, PyObject *args)
{
	int outcome, exit_code;
	unsigned lineno;

	if (!PyArg_ParseTuple(args, "iiI", &outcome, &exit_code, &lineno))
		return NULL;
	jobs_finish(outcome, exit_code, lineno);
	job_is_open = false;
	Py_RETURN_NONE;
}

static PyObject *
ask_input(PyObject *module UNUSED, PyObject *args)
{
	struct buf scratch = {0};
	PyObject *prompt;
	const char *text;
	int password;
	size_t len;

	if (!PyArg_ParseTuple(args, "Up", &prompt, &password) ||
	    !(text = encode(prompt, &len, &scratch)))
		return NULL;
	jobs_ask_input(text, len, password);
	buf_free(&scratch);
	for (bool got = false; !got;) {
		if (PyErr_CheckSignals() < 0)
			return NULL;
		PyThreadState *thread = PyEval_SaveThread();
		got = jobs_await_input(&text, &len);
		PyEval_RestoreThread(thread);
	}
	return text ? PyUnicode_DecodeUTF8(text, (Py_ssize_t)len, "replace") : Py_NewRef(Py_None);
}

static PyObject *
await_piped_input(PyObject *module UNUSED, PyObject *args UNUSED)
{
	for (bool is_ready = false; !is_ready;) {
		if (PyErr_CheckSignals() < 0)
			return NULL;
		PyThreadState *thread = PyEval_SaveThread();
		is_ready = piped_input_await(STDIN_FILENO);
		PyEval_RestoreThread(thread);
	}
	return Py_NewRef(Py_None);
}

static PyObject *
send_worker_call(PyObject *module UNUSED, PyObject *args)
{
	PyObject *bytes;
	char *json;
	Py_ssize_t len;
	int kind;

	if (!PyArg_ParseTuple(args, "iS", &kind, &bytes) ||
	    PyBytes_AsStringAndSize(bytes, &json, &len) < 0)
		return NULL;
	PyThreadState *thread = PyEval_SaveThread();
	int socket = worker_call_send(kind, json, len);

	PyEval_RestoreThread(thread);
	return socket < 0 ? PyErr_SetFromErrno(PyExc_OSError) : PyLong_FromLong(socket);
}

static PyObject *
run_system(PyObject *module UNUSED, PyObject *args, PyObject *keywords)
{
	static char *names[] = {"command", NULL};
	PyObject *bytes;

	if (!PyArg_ParseTupleAndKeywords(args, keywords, "O&:system", names, PyUnicode_FSConverter,
	                                 &bytes))
		return NULL;
	const char *command = PyBytes_AsString(bytes);
	PyThreadState *thread = PyEval_SaveThread();
	int status = system_interruptibly(command);

	PyEval_RestoreThread(thread);
	Py_DECREF(bytes);
	return PyErr_CheckSignals() < 0 ? NULL : PyLong_FromLong(status);
}

static PyMethodDef functions[] = {
    {"serve_forks", serve_forks, METH_O, NULL},
    {"ready", ready, METH_O, NULL},
    {"is_idle", is_idle, METH_NOARGS, NULL},
    {"job_is_waiting", job_is_waiting, METH_NOARGS, NULL},
    {"begin_idling", begin_idling, METH_NOARGS, NULL},
    {"interrupt_thread", interrupt_thread, METH_O, NULL},
    {"report_cold_cache", report_cold_cache, METH_NOARGS, NULL},
    {"repeat", repeat, METH_O, NULL},
    {"next_job", next_job, METH_NOARGS, NULL},
    {"interruptible", interruptible, METH_VARARGS, NULL},
    {"copy", copy, METH_VARARGS, NULL},
    {"copy_is_ready", copy_is_ready, METH_NOARGS, NULL},
    {"new_thread_id", new_thread_id, METH_VARARGS, NULL},
    {"send_worker_call", send_worker_call, METH_VARARGS, NULL},
    {"is_worker", is_worker, METH_NOARGS, NULL},
    {"put", put, METH_VARARGS, NULL},
    {"guard", guard, METH_VARARGS, NULL},
    {"finish", finish, METH_VARARGS, NULL},
    {"ask_input", ask_input, METH_VARARGS, NULL},
    {"await_piped_input", await_piped_input, METH_NOARGS, NULL},
    {"write_all", (PyCFunction)(void (*)(void))output_write_all, METH_FASTCALL, NULL},
    {"open_for_writing", copy_support_open_for_writing, METH_NOARGS, NULL},
    {"note_helper", copy_support_note_helper, METH_VARARGS, NULL},
    {"note_child", copy_support_note_child, METH_VARARGS, NULL},
    {"take_status", copy_support_take_status, METH_VARARGS, NULL},
    {"replace_semaphore", semaphores_replace, METH_VARARGS, NULL},
    {"reset_lock", semaphores_reset_lock, METH_O, NULL},
    {"gather_prints", output_gather_prints, METH_VARARGS, NULL},
    {"route_output", output_route, METH_O, NULL},
    {"system", (PyCFunction)(void (*)(void))run_system, METH_VARARGS | METH_KEYWORDS,
     "Execute the command in a subshell."},
    {0},
};

static const struct {
	const char *name;
	int value;
} constants[] = {
    {"ENVIRONMENT", JOB_ENVIRONMENT},
    {"EXECUTE", JOB_EXECUTE},
    {"INSPECT", JOB_INSPECT},
    {"COMPLETE", JOB_COMPLETE},
    {"DESCRIBE", JOB_DESCRIBE},
    {"IS_COMPLETE", JOB_IS_COMPLETE},
    {"FINISH", JOB_FINISH},
    {"COPY", JOB_COPY},
    {"COMM", JOB_COMM},
    {"NOTEBOOK", JOB_NOTEBOOK},
    {"COUNTED", JOB_COUNTED},
    {"DETAILED", JOB_DETAILED},
    {"RESEED", JOB_RESEED},
    {"TAKE_OVER", JOB_TAKE_OVER},
    {"SHARED", JOB_SHARED},
    {"DOCUMENTS", WORKER_CALL_DOCUMENTS},
    {"HOST_CALL", WORKER_CALL_HOST_CALL},
    {"TOOL", WORKER_CALL_TOOL},
    {"DISPLAY", WORKER_CALL_DISPLAY},
    {"CLEAR_OUTPUT", WORKER_CALL_CLEAR_OUTPUT},
    {"EVENT", WORKER_CALL_EVENT},
    {"NEXT_COMM", WORKER_CALL_NEXT_COMM},
    {"SILENT", JOB_SILENT},
    {"STDIN", JOB_STDIN},
    {"PIPED", JOB_PIPED},
    {"RESULT", RECORD_RESULT},
    {"RESULT_DATA", RECORD_RESULT_DATA},
    {"RESULT_METADATA", RECORD_RESULT_METADATA},
    {"ERROR_NAME", RECORD_ERROR_NAME},
    {"ERROR_MESSAGE", RECORD_ERROR_MESSAGE},
    {"TRACEBACK", RECORD_TRACEBACK},
    {"ANSWER", RECORD_ANSWER},
    {"OK", OUTCOME_OK},
    {"RAISED", OUTCOME_RAISED},
    {"SHOWN", OUTCOME_SHOWN},
    {"EXITED", OUTCOME_EXITED},
    {"REFUSED", OUTCOME_REFUSED},
};

static struct PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "cellar_worker._native",
    .m_size = -1,
    .m_methods = functions,
};

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC
PyInit__native(void)
{
	struct buf why = {0};

	if (!forker_prepare(&why)) {
		PyErr_Format(PyExc_ImportError, "%s", buf_string(&why));
		buf_free(&why);
		return NULL;
	}
	if (!sigint_init())
		return NULL;

	PyObject *module = PyModule_Create(&definition);
	for (size_t i = 0; module && i < COUNT_OF(constants); i++)
		if (PyModule_AddIntConstant(module, constants[i].name, constants[i].value) < 0)
			Py_CLEAR(module);
	return module;
}
