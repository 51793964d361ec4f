#include "helpers/audit/audit.h"

#include <stdio.h>
#include <string.h>

#include "common/alloc.h"
#include "helpers/audit/scan.h"
#include "protocol/json_write.h"

#define DATE_LEN ((int)strlen("YYYY-MM-DD"))
#define RECOVERED SEE_RUNBOOK("audit-recovered")

static const char *const own_keys[] = {"version", "time", "covers", "prev"};

struct writer {
	const struct audit *audit;
	struct folder folder;
	struct scan scan;
};

/* Starts a record, and chooses its file. The order of the files holds if the clock is set back. */
static bool
begin_record(struct writer *writer, struct buf *line, char file[DAY_NAME_SIZE])
{
	const struct strlist *days = &writer->folder.days;
	const char *newest = days->count > 0 ? days->items[days->count - 1] : "";
	char seconds[sizeof("YYYY-MM-DDTHH:MM:SS")];
	struct timespec now;
	struct tm utc;

	if (writer->audit->clock(CLOCK_REALTIME, &now) < 0 || !gmtime_r(&now.tv_sec, &utc) ||
	    strftime(seconds, sizeof(seconds), "%Y-%m-%dT%H:%M:%S", &utc) != sizeof(seconds) - 1)
		return fail(writer->folder.why, "the clock gives no date for the audit log");
	snprintf(file, DAY_NAME_SIZE, "%.*s.jsonl", DATE_LEN, seconds);
	if (strcmp(file, newest) < 0)
		snprintf(file, DAY_NAME_SIZE, "%s", newest);
	json_open(line, NULL, '{');
	json_put_integer(line, "version", AUDIT_VERSION);
	json_open(line, "time", '"');
	buf_printf(line, "%s.%03ldZ", seconds, now.tv_nsec / 1000000);
	json_close(line, '"');
	return true;
}

/*
 * `records` has the members of each. The lines are written before the head. A head that lags is no
 * break: later lines must still link.
 */
static bool
write_records(struct writer *writer, const struct buf *records, size_t count)
{
	struct folder *folder = &writer->folder;
	struct mark *last = &writer->scan.last, mark = {0};
	struct buf start = {0}, lines = {0};
	size_t newest = 0;

	/* Records without a head are a break, so a head is written before the first record. */
	if ((!folder->has_head && writer->scan.records == 0 && !folder_set_head(folder, last)) ||
	    !begin_record(writer, &start, mark.file))
		return false;
	memcpy(mark.hash, last->hash, sizeof(mark.hash));
	for (size_t i = 0; i < count; i++) {
		newest = lines.len;
		buf_add(&lines, start.data, start.len);
		json_put_raw(&lines, NULL, records[i].data, records[i].len);
		json_put_string(&lines, "prev", mark.hash);
		json_close(&lines, '}');
		hash_line(lines.data + newest, lines.len - newest, mark.hash);
		buf_add_char(&lines, '\n');
	}
	mark.line = (strcmp(mark.file, last->file) == 0 ? last->line : 0) + (int64_t)count;

	bool ok = folder_add(folder, mark.file, &lines, &mark.offset);

	mark.offset += (int64_t)newest;
	ok = ok && folder_set_head(folder, &mark);
	if (ok && !strlist_contains(&folder->days, mark.file))
		strlist_add(&folder->days, mark.file);
	*last = mark;
	writer->scan.records += (int64_t)count;
	buf_free(&start);
	buf_free(&lines);
	return ok;
}

/* Moves a torn last line, if there is one, to the file DATE.torn. */
static bool
set_aside(struct writer *writer)
{
	struct scan *scan = &writer->scan;
	char name[DAY_NAME_SIZE];
	int64_t offset;

	if (scan->torn.len == 0)
		return true;
	snprintf(name, sizeof(name), "%.*s.torn", DATE_LEN, scan->torn_at.file);
	buf_add_char(&scan->torn, '\n');

	bool ok = folder_add(&writer->folder, name, &scan->torn, &offset) &&
	          folder_cut(&writer->folder, scan->torn_at.file, scan->torn_at.offset);

	buf_truncate(&scan->torn, scan->torn.len - 1);
	return ok;
}

static bool
record_recovery(struct writer *writer)
{
	const struct scan *scan = &writer->scan;
	struct buf members = {0};

	if (scan->torn.len == 0)
		return true;
	json_put_string(&members, "event", "recovered");
	json_put_string(&members, "file", scan->torn_at.file);
	json_put_integer(&members, "bytes", scan->torn.len);

	bool ok = write_records(writer, &members, 1);

	buf_free(&members);
	return ok;
}

static bool
record_acceptance(struct writer *writer)
{
	char digest[HASH_DIGITS + 1];
	struct buf members = {0};

	scan_digest(&writer->scan, digest);
	json_put_string(&members, "event", "break_accepted");
	json_put_string(&members, "break", buf_string(&writer->scan.fault));
	json_put_string(&members, "covers", digest);

	bool ok = write_records(writer, &members, 1);

	buf_free(&members);
	return ok;
}

static bool
require_whole(struct writer *writer)
{
	return writer->scan.fault.len == 0 ||
	       fail(writer->folder.why, "%s" SEE_RUNBOOK("audit-chain-broken"),
	            buf_string(&writer->scan.fault));
}

static void
close_writer(struct writer *writer)
{
	scan_free(&writer->scan);
	folder_close(&writer->folder);
}

static enum error_code
gather_members(const struct json *record, struct buf *members, struct buf *why)
{
	const struct json *event = json_get(record, "event");

	if (!json_string(event) || json_length(event) == 0)
		fail(why, "an audit record needs \"event\"");
	for (size_t i = 0; i < COUNT_OF(own_keys) && why->len == 0; i++)
		if (json_get(record, own_keys[i]))
			fail(why, "\"%s\" in an audit record is the log's own", own_keys[i]);
	if (why->len > 0)
		return ERROR_BAD_REQUEST;
	JSON_FOREACH (member, record)
		json_put_member(members, member);
	if (members->len <= AUDIT_MAX_RECORD_BYTES)
		return ERROR_NONE;
	fail(why, "an audit record may have at most %zu bytes", AUDIT_MAX_RECORD_BYTES);
	return ERROR_STORAGE_FAILED;
}

enum error_code
audit_append(const struct audit *audit, const struct json *records, struct buf *why)
{
	struct writer writer = {.audit = audit};
	struct buf members[AUDIT_MAX_BATCH] = {0};
	bool is_batch = json_type(records) == JSON_ARRAY && json_first(records);
	const struct json *record = is_batch ? json_first(records) : records;
	enum error_code code;
	size_t count = 0;

	do {
		code = gather_members(record, &members[count++], why);
		record = is_batch ? json_next(record) : NULL;
	} while (code == ERROR_NONE && record && count < AUDIT_MAX_BATCH);
	if (code == ERROR_NONE && record) {
		fail(why, "at most %d audit records can be appended at once", AUDIT_MAX_BATCH);
		code = ERROR_BAD_REQUEST;
	}
	if (code == ERROR_NONE) {
		if (!(folder_open(&writer.folder, audit->home, ACCESS_CREATE, why) &&
		      scan_end(&writer.scan, &writer.folder) && require_whole(&writer) &&
		      set_aside(&writer) && record_recovery(&writer) &&
		      write_records(&writer, members, count)))
			code = ERROR_STORAGE_FAILED;
		close_writer(&writer);
	}
	for (size_t i = 0; i < count; i++)
		buf_free(&members[i]);
	return code;
}

static char *
describe_torn(const struct writer *writer, bool is_set_aside)
{
	const struct scan *scan = &writer->scan;

	if (scan->torn.len == 0)
		return NULL;
	return xasprintf("%s/%s:%lld: a torn last line of %zu bytes %s in %.*s.torn" RECOVERED,
	                 writer->folder.path, scan->torn_at.file, (long long)scan->torn_at.line,
	                 scan->torn.len, is_set_aside ? "has been set aside" : "will be set aside",
	                 DATE_LEN, scan->torn_at.file);
}

static bool
examine(struct writer *writer, enum access access, struct buf *why)
{
	return folder_open(&writer->folder, writer->audit->home, access, why) &&
	       scan_all(&writer->scan, &writer->folder);
}

enum error_code
audit_check(const struct audit *audit, enum check_mode mode, struct findings *findings,
            struct buf *why)
{
	struct writer writer = {.audit = audit};
	bool ok = examine(&writer, mode == CHECK_ONLY ? ACCESS_READ : ACCESS_WRITE, why);

	/* The whole folder is gone, and the acceptance must be written into a folder. */
	if (ok && mode == CHECK_ACCEPT && writer.scan.fault.len > 0 && writer.folder.fd < 0) {
		close_writer(&writer);
		writer = (struct writer){.audit = audit};
		ok = examine(&writer, ACCESS_CREATE, why);
	}
	bool accepts = mode == CHECK_ACCEPT && writer.scan.fault.len > 0;
	bool writes = accepts || (mode == CHECK_RECOVER && writer.scan.torn.len > 0);

	ok = ok && (accepts || require_whole(&writer));
	if (ok && writes) {
		writes = folder_is_writable(&writer.folder) && set_aside(&writer);
		ok = writes && (!accepts || record_acceptance(&writer)) && record_recovery(&writer);
		/* The first writer that has room sets the line aside. */
		if (!ok && !accepts && (ok = writer.folder.is_full))
			buf_clear(why);
	}
	*findings = (struct findings){writer.scan.records,
	                              ok ? describe_torn(&writer, writes) : NULL, ok && accepts};
	close_writer(&writer);
	return ok ? ERROR_NONE : ERROR_STORAGE_FAILED;
}
