#include "supervisor/guard/scan.h"

#include "common/alloc.h"

void
scan_refuse(struct scan *scan, const char *format, ...)
{
	size_t line = 1;
	va_list args;

	if (scan->refused)
		return;
	scan->refused = true;
	for (const char *at = scan->code; at < scan->command; at++)
		line += *at == '\n';
	va_start(args, format);
	char *cause = xvasprintf(format, args);
	va_end(args);
	buf_printf(scan->reason, "line %zu: %s", line, cause);
	free(cause);
}

void
scan_refuse_as_intricate(struct scan *scan)
{
	scan_refuse(scan, "brace lists or nested code expand to more than can be checked");
}

bool
scan_spend(struct scan *scan, size_t bytes)
{
	if (bytes > scan->budget)
		scan_refuse_as_intricate(scan);
	else
		scan->budget -= bytes;
	return !scan->refused;
}

bool
scan_enter(struct scan *scan)
{
	if (scan->depth == SCAN_MAX_DEPTH)
		scan_refuse(scan, "code nested more than %d deep cannot be checked",
		            SCAN_MAX_DEPTH);
	if (!scan->refused)
		scan->depth++;
	return !scan->refused;
}

void
scan_leave(struct scan *scan)
{
	scan->depth--;
}

struct place
scan_resolve(const struct scan *scan, const char *path)
{
	return place_resolve(&scan->shell.folder, path);
}
