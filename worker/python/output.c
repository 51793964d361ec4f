#include "worker/python/output.h"

#include <poll.h>
#include <sys/ioctl.h>

#include "common/clock.h"
#include "common/fd.h"
#include "common/utf8.h"
#include "worker/floods.h"
#include "worker/worker_calls.h"

/* A longer text is written directly, rather than copied into the line's buffer. */
#define GATHERED_BYTES (64 * KIB)

/* Keeping the order takes a round trip at each change of stream, so a flood has to do without. */
#define ORDERED_BURST 5000
#define ORDERED_PER_SECOND 1000

static bool keeps_order;
static int last_fd;
static PyObject *router;

static PyObject *builtin_print, *sys_attributes, *stdout_name, *write_name, *space, *newline;

static struct {
	PyObject *file, *attributes;
} outputs[STDERR_FILENO + 1];

void
output_keep_order(bool keeps)
{
	keeps_order = keeps;
}

static void
await_reading(int fd)
{
	static struct allowance allowance;
	struct buf answer = {0};
	int unread;

	if (ioctl(fd, FIONREAD, &unread) < 0 || unread == 0 ||
	    !allowance_take(&allowance, ORDERED_BURST, ORDERED_PER_SECOND))
		return;
	PyThreadState *thread = PyEval_SaveThread();
	int socket = worker_call_send(WORKER_CALL_DRAIN, "{}", 2);

	/* A failure or a signal costs only the order. */
	if (socket >= 0)
		(void)worker_call_await(socket, &answer);
	fd_close(&socket);
	buf_free(&answer);
	PyEval_RestoreThread(thread);
}

PyObject *
output_route(PyObject *module UNUSED, PyObject *function)
{
	PyObject *old = router;

	router = function == Py_None ? NULL : Py_NewRef(function);
	Py_XDECREF(old);
	Py_RETURN_NONE;
}

/* 1 if the router has taken the text, 0 if not, and -1 with an exception. */
static int
route(int fd, const char *data, size_t len)
{
	PyObject *function = Py_NewRef(router);
	PyObject *answer = PyObject_CallFunction(function, "iN", fd,
	                                         PyBytes_FromStringAndSize(data, (Py_ssize_t)len));
	int is_taken = answer ? answer == Py_True : -1;

	Py_XDECREF(answer);
	Py_DECREF(function);
	return is_taken;
}

static bool
write_bytes(int fd, const char *data, size_t len)
{
	struct pollfd room = {.fd = fd, .events = POLLOUT};
	int is_taken = router && len > 0 ? route(fd, data, len) : 0;

	if (is_taken || len == 0)
		return is_taken >= 0;
	if (keeps_order && last_fd && fd != last_fd)
		await_reading(last_fd);
	last_fd = fd;
	for (size_t done = 0; done < len;) {
		PyThreadState *thread = PyEval_SaveThread();
		ssize_t written = write(fd, data + done, len - done);

		if (written < 0 && errno == EAGAIN && poll(&room, 1, -1) > 0)
			written = 0;
		PyEval_RestoreThread(thread);
		if (written < 0 && errno != EINTR) {
			PyErr_SetFromErrno(PyExc_OSError);
			return false;
		}
		done += MAX(written, 0);
		if (done < len && PyErr_CheckSignals() < 0)
			return false;
	}
	return true;
}

static bool
write_text(int fd, const char *text, size_t len, bool is_ascii)
{
	if (len < FLOOD_BYTES || (!is_ascii && utf8_valid_prefix(text, len) < len))
		return write_bytes(fd, text, len);
	for (struct flood flood = {text, len, is_ascii ? len : utf8_count(text, len)};
	     flood.len > 0;) {
		size_t part = flood_take(&flood, &text);

		if (!write_bytes(fd, text, part) || PyErr_CheckSignals() < 0)
			return false;
		PyThreadState *thread = PyEval_SaveThread();
		flood_omit(&flood, fd);
		PyEval_RestoreThread(thread);
	}
	return true;
}

PyObject *
output_write_all(PyObject *module UNUSED, PyObject *const *args, Py_ssize_t count)
{
	if (count != 2)
		return PyErr_Format(PyExc_TypeError, "write() takes exactly one argument");
	long fd = PyLong_AsLong(args[0]);

	if (fd < 0 && PyErr_Occurred())
		return NULL;
	/* The stable ABI has the buffer protocol only from 3.11, so a view does the checking. */
	PyObject *view =
	    PyBytes_CheckExact(args[1]) ? Py_NewRef(args[1]) : PyMemoryView_FromObject(args[1]);
	PyObject *bytes = view ? PyBytes_FromObject(view) : NULL;

	Py_XDECREF(view);
	if (!bytes)
		return NULL;
	Py_ssize_t len = PyBytes_Size(bytes);
	bool ok = write_text((int)fd, PyBytes_AsString(bytes), len, false);

	Py_DECREF(bytes);
	return ok ? PyLong_FromSsize_t(len) : NULL;
}

/* One call of print(). */
struct line {
	int fd;
	PyObject *sep, *end;
	struct buf unwritten;
};

static bool
write_gathered(struct line *line)
{
	size_t len = line->unwritten.len;

	line->unwritten.len = 0;
	return write_bytes(line->fd, line->unwritten.data, len);
}

static bool
gather_bytes(struct line *line, const char *text, size_t len, bool is_ascii)
{
	if (line->unwritten.len + len > GATHERED_BYTES && !write_gathered(line))
		return false;
	if (len > GATHERED_BYTES)
		return write_text(line->fd, text, len, is_ascii);
	buf_add(&line->unwritten, text, len);
	return true;
}

/* Such a string is its own UTF-8, and need not be encoded. */
static bool
is_long_ascii(PyObject *text)
{
	if (PyUnicode_GetLength(text) <= (Py_ssize_t)GATHERED_BYTES || !PyUnicode_CheckExact(text))
		return false;
	PyObject *answer = PyObject_CallMethod(text, "isascii", NULL);

	PyErr_Clear();
	Py_XDECREF(answer);
	return answer == Py_True;
}

static bool
gather(struct line *line, PyObject *text)
{
	if (text == newline || text == space)
		return gather_bytes(line, text == newline ? "\n" : " ", 1, true);
	if (is_long_ascii(text))
		return gather_bytes(line, PyUnicode_AsUTF8AndSize(text, NULL),
		                    PyUnicode_GetLength(text), true);
	PyObject *bytes = PyUnicode_AsEncodedString(text, NULL, "backslashreplace");
	bool ok = bytes && gather_bytes(line, PyBytes_AsString(bytes), PyBytes_Size(bytes), false);

	Py_XDECREF(bytes);
	return ok;
}

/* Whether str(value) runs no user code, which might itself print, or never return. */
static bool
is_plain(PyObject *value)
{
	return PyUnicode_CheckExact(value) || PyLong_CheckExact(value) ||
	       PyFloat_CheckExact(value) || PyBool_Check(value) || value == Py_None;
}

static bool
gather_value(struct line *line, PyObject *value)
{
	PyObject *text = is_plain(value) || write_gathered(line) ? PyObject_Str(value) : NULL;
	bool ok = text && gather(line, text);

	Py_XDECREF(text);
	return ok;
}

/*
 * The file's descriptor, if the file is the worker's and its write() is not replaced. Otherwise 0.
 */
static int
descriptor_of(PyObject *file)
{
	for (int fd = STDOUT_FILENO; file && fd <= STDERR_FILENO; fd++)
		if (file == outputs[fd].file && !PyDict_GetItem(outputs[fd].attributes, write_name))
			return fd;
	return 0;
}

/* False for any unusual option, which is left to the builtin print(). */
static bool
read_options(struct line *line, PyObject *keywords)
{
	PyObject *key, *value, *file = Py_None;

	for (Py_ssize_t at = 0; keywords && PyDict_Next(keywords, &at, &key, &value);) {
		if (!PyUnicode_Check(key))
			return false;
		if (PyUnicode_CompareWithASCIIString(key, "file") == 0)
			file = value;
		else if (PyUnicode_CompareWithASCIIString(key, "end") == 0)
			line->end = value;
		else if (PyUnicode_CompareWithASCIIString(key, "sep") == 0)
			line->sep = value;
		else if (PyUnicode_CompareWithASCIIString(key, "flush") != 0 || !is_plain(value))
			return false;
	}
	line->fd =
	    descriptor_of(file == Py_None ? PyDict_GetItem(sys_attributes, stdout_name) : file);
	return line->fd && PyUnicode_CheckExact(line->end) && PyUnicode_CheckExact(line->sep);
}

static PyObject *
print(PyObject *module UNUSED, PyObject *args, PyObject *keywords)
{
	struct line line = {.sep = space, .end = newline};
	PyObject *type, *value, *traceback;
	bool ok = true;

	if (!read_options(&line, keywords))
		return PyObject_Call(builtin_print, args, keywords);
	for (Py_ssize_t i = 0, count = PyTuple_Size(args); ok && i < count; i++)
		ok = (i == 0 || gather(&line, line.sep)) &&
		     gather_value(&line, PyTuple_GetItem(args, i));
	ok = ok && gather(&line, line.end) && write_gathered(&line);
	if (!ok) {
		/* The builtin would have written what came before the failure. */
		PyErr_Fetch(&type, &value, &traceback);
		(void)write_gathered(&line);
		PyErr_Restore(type, value, traceback);
	}
	buf_free(&line.unwritten);
	return ok ? Py_NewRef(Py_None) : NULL;
}

static bool
replace_print(void)
{
	static PyMethodDef definition = {
	    "print", (PyCFunction)(void (*)(void))print, METH_VARARGS | METH_KEYWORDS,
	    "print($module, /, *args, sep=' ', end='\\n', file=None, flush=False)\n--\n\n"
	    "Print the values to a stream, or to sys.stdout by default.\n\n"
	    "sep    goes between the values\n"
	    "end    goes after the last\n"
	    "file   has a write() method\n"
	    "flush  whether to flush it afterwards"};
	PyObject *sys = PyImport_ImportModule("sys");
	PyObject *builtins = sys ? PyImport_ImportModule("builtins") : NULL;
	PyObject *name = builtins ? PyModule_GetNameObject(builtins) : NULL;
	PyObject *ours = name ? PyCFunction_NewEx(&definition, builtins, name) : NULL;
	bool ok = ours && (write_name = PyUnicode_InternFromString("write")) &&
	          (stdout_name = PyUnicode_InternFromString("stdout")) &&
	          (sys_attributes = PyObject_GetAttrString(sys, "__dict__")) &&
	          (space = PyUnicode_FromString(" ")) && (newline = PyUnicode_FromString("\n")) &&
	          (builtin_print = PyObject_GetAttrString(builtins, "print")) &&
	          PyObject_SetAttrString(builtins, "print", ours) == 0;

	Py_XDECREF(ours);
	Py_XDECREF(name);
	Py_XDECREF(builtins);
	Py_XDECREF(sys);
	return ok;
}

PyObject *
output_gather_prints(PyObject *module UNUSED, PyObject *args)
{
	PyObject *file;
	int fd;

	if (!PyArg_ParseTuple(args, "iO", &fd, &file))
		return NULL;
	if (fd != STDOUT_FILENO && fd != STDERR_FILENO)
		return PyErr_Format(PyExc_ValueError, "%d is not a standard output", fd);
	if (!builtin_print && !replace_print())
		return NULL;
	PyObject *attributes = file == Py_None ? NULL : PyObject_GetAttrString(file, "__dict__");

	if (!attributes && file != Py_None)
		return NULL;
	/* The previous references leak: a file is replaced only if a cell has broken it. */
	outputs[fd].file = attributes ? Py_NewRef(file) : NULL;
	outputs[fd].attributes = attributes;
	Py_RETURN_NONE;
}
