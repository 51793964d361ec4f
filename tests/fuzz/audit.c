/* The audit verifier passes a sound chain, finds any change to one, and heeds an acceptance. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "helpers/audit/scan.h"
#include "protocol/json_write.h"
#include "tests/fuzz/support/fuzz.h"

static char *days[] = {"2026-01-01.jsonl", "2026-01-02.jsonl", NULL};

struct log {
	struct buf files[2];
	struct mark head;
};

struct verdict {
	bool is_sound;
	int64_t records;
	struct mark last;
	char digest[HASH_DIGITS + 1];
};

static struct verdict
verify(struct log *log)
{
	struct buf why = {0};
	struct folder folder = {
	    .path = "audit",
	    .fd = open(scratch_folder(), O_RDONLY | O_DIRECTORY | O_CLOEXEC),
	    .days = {days, COUNT_OF(log->files)},
	    .head = log->head,
	    .has_head = true,
	    .why = &why,
	};
	struct scan scan;

	for (size_t i = 0; i < COUNT_OF(log->files); i++)
		scratch_write(days[i], log->files[i].data, log->files[i].len);
	REQUIRE(folder.fd >= 0 && scan_all(&scan, &folder) && close(folder.fd) == 0);

	struct verdict verdict = {scan.fault.len == 0, scan.records, .last = scan.last};

	scan_digest(&scan, verdict.digest);
	scan_free(&scan);
	return verdict;
}

static void
append(struct log *log, size_t day, const char *event, size_t len, const char *covers)
{
	struct buf *file = &log->files[day], line = {0};

	json_open(&line, NULL, '{');
	json_put_text(&line, "event", event, len);
	if (covers)
		json_put_string(&line, "covers", covers);
	json_put_string(&line, "prev", log->head.hash);
	json_close(&line, '}');
	hash_line(line.data, line.len, log->head.hash);
	snprintf(log->head.file, sizeof(log->head.file), "%s", days[day]);
	log->head.offset = file->len;
	log->head.line++;
	buf_add(file, line.data, line.len);
	buf_add_char(file, '\n');
	buf_free(&line);
}

/* Puts `data` in place of some bytes before the end. False if that changes nothing there. */
static bool
splice_into(struct buf *file, const char *data, size_t len)
{
	size_t start = choose_below(file->len), end = start + choose_piece(file->len - start);
	struct buf changed = {0};

	buf_add(&changed, file->data, start);
	buf_add(&changed, data, len);
	buf_add(&changed, file->data + end, file->len - end);

	bool differs = changed.len < file->len || memcmp(changed.data, file->data, file->len) != 0;

	buf_free(file);
	*file = changed;
	return differs;
}

void
fuzz(const char *data, size_t len)
{
	struct log log = {.head = mark_origin()};
	size_t records = 2 + choose_below(3), part = len / records;

	for (size_t i = 0; i < records; i++)
		append(&log, i >= records / 2, data + i * part, MIN(part, 100), NULL);

	struct verdict verdict = verify(&log);

	REQUIRE(verdict.is_sound && verdict.records == (int64_t)records);
	if (splice_into(&log.files[choose_below(2)], data, len)) {
		if (log.files[1].len == 0 || log.files[1].data[log.files[1].len - 1] != '\n')
			buf_add_string(&log.files[1], "torn\n");
		verdict = verify(&log);
		REQUIRE(!verdict.is_sound);
		log.head = verdict.last;
		append(&log, 1, "break_accepted", strlen("break_accepted"), verdict.digest);
		REQUIRE(verify(&log).is_sound);
		log.files[1].data[choose_below(log.files[1].len)] ^= 1;
		REQUIRE(!verify(&log).is_sound);
	}
	buf_free(&log.files[0]);
	buf_free(&log.files[1]);
}
