#include "supervisor/base/spill.h"

#include <ev.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "supervisor/session/journal.h"
#include "tests/unit/dice.h"
#include "tests/unit/unit.h"

struct item {
	struct spill spill;
	struct buf text, expected;
	bool is_awaited, was_dropped;
};

static int file = -1;

static int
open_file(void)
{
	char name[] = "spill-XXXXXX";

	ck_assert_int_ge(file = mkstemp(name), 0);
	ck_assert_int_eq(unlink(name), 0);
	return file;
}

static int
open_on_full_disk(void)
{
	errno = ENOSPC;
	return -1;
}

static void
set_limits(size_t memory, size_t disk)
{
	enter_scratch_folder();
	spill_memory_bytes = memory;
	spill_file_settings = (struct spill_file_settings){disk, open_file};
}

static struct stat
file_status(void)
{
	struct stat status;

	ck_assert_int_eq(fstat(file, &status), 0);
	return status;
}

static void
remove_item(struct item *item)
{
	spill_remove(&item->spill);
	buf_free(&item->text);
	buf_free(&item->expected);
}

static bool
drop_item(struct spill *spill)
{
	struct item *item = CONTAINER_OF(spill, struct item, spill);

	if (item->is_awaited)
		return false;
	remove_item(item);
	return item->was_dropped = true;
}

static void
add_item(struct item *item, size_t size)
{
	static unsigned counter;

	while (item->expected.len < size)
		buf_add(&item->expected, &(unsigned){counter++}, sizeof(counter));
	buf_truncate(&item->expected, size);
	buf_add(&item->text, item->expected.data, size);
	spill_add(&item->spill, (struct buf *[]){&item->text}, 1, drop_item);
}

static bool
is_intact(struct item *item)
{
	return !item->was_dropped && spill_load(&item->spill) &&
	       holds(&item->text, item->expected.data, item->expected.len);
}

static void
remove_items(struct item *items, size_t count)
{
	for (size_t i = 0; i < count; i++)
		remove_item(&items[i]);
}

TEST(small_buffers_and_those_within_the_bound_touch_no_file)
{
	static struct item items[100];

	set_limits(MIB, 64 * MIB);
	add_item(&items[0], MIB - KIB);
	for (size_t i = 1; i < COUNT_OF(items); i++)
		add_item(&items[i], SPILL_MIN_BYTES - 1);
	ck_assert_int_eq(file, -1);
	remove_items(items, COUNT_OF(items));
}

TEST(contents_survive_any_order_of_use_within_both_bounds)
{
	static struct item items[40];

	set_limits(256 * KIB, 4 * MIB);
	for (int step = 0; step < 5000; step++) {
		struct item *item = &items[dice_below(COUNT_OF(items))];
		size_t in_memory = 0;

		if (item->expected.len == 0)
			add_item(item, SPILL_MIN_BYTES + dice_below(90 * KIB));
		else if (dice_below(2))
			remove_item(item);
		else
			REQUIRE(is_intact(item));
		for (size_t i = 0; i < COUNT_OF(items); i++) {
			REQUIRE(!items[i].was_dropped);
			in_memory += items[i].text.capacity;
		}
		REQUIRE(in_memory <= spill_memory_bytes);
	}
	ck_assert_int_le(file_status().st_size, 4 * MIB);
	remove_items(items, COUNT_OF(items));
}

TEST_EACH(a_full_file_costs_the_oldest_that_nobody_awaits, 2)
{
	struct item items[20] = {{.is_awaited = true}};

	set_limits(250 * KIB, _i ? 64 * MIB : 500 * KIB);
	if (_i)
		ck_assert_int_eq(setrlimit(RLIMIT_FSIZE, &(struct rlimit){500 * KIB, 500 * KIB}),
		                 0);
	for (size_t i = 0; i < COUNT_OF(items); i++)
		add_item(&items[i], 100 * KIB);
	for (size_t i = 0; i < COUNT_OF(items); i++)
		ck_assert_int_eq(items[i].was_dropped, i > 0 && i < 14);
	ck_assert(is_intact(&items[0]) && is_intact(&items[19]));
	remove_items(items, COUNT_OF(items));
}

TEST(without_a_file_what_is_awaited_stays_in_memory)
{
	struct item items[5] = {{.is_awaited = true}, {.is_awaited = true}, {.is_awaited = true}};

	set_limits(250 * KIB, 64 * MIB);
	spill_file_settings.open = open_on_full_disk;
	for (size_t i = 0; i < 4; i++)
		add_item(&items[i], 100 * KIB);
	ck_assert(is_intact(&items[0]) && is_intact(&items[2]) && items[3].was_dropped);

	spill_file_settings.open = open_file;
	add_item(&items[4], 100 * KIB);
	ck_assert_uint_eq(items[0].text.len, 0);
	ck_assert(is_intact(&items[0]) && is_intact(&items[4]));
	remove_items(items, COUNT_OF(items));
}

TEST(freed_space_goes_back_to_the_disk_and_an_empty_file_is_closed)
{
	struct item items[2] = {0};

	set_limits(0, 64 * MIB);
	add_item(&items[0], 9 * MIB);
	add_item(&items[1], 100 * KIB);
	remove_item(&items[0]);
	ev_run(EV_DEFAULT, 0);
	ck_assert_int_lt(file_status().st_blocks * 512, MIB);
	ck_assert(is_intact(&items[1]));
	remove_item(&items[1]);
	ev_run(EV_DEFAULT, 0);
	ck_assert_int_eq(fcntl(file, F_GETFD), -1);
}

static void
add_numbered(struct journal *journal, int count)
{
	char payload[10000];

	for (int i = 0; i < count; i++) {
		memset(payload, (char)journal->end.seq, sizeof(payload));
		journal_add(journal, ENTRY_DISPLAY, payload, sizeof(payload));
	}
}

static void
require_numbered(struct journal *journal, struct cursor cursor)
{
	for (struct journal_entry entry; journal_read(journal, &cursor, &entry);)
		REQUIRE(entry.len == 10000 && entry.payload[0] == (char)(cursor.seq - 1) &&
		        entry.payload[9999] == entry.payload[0]);
	ck_assert_int_eq(cursor.seq, journal->end.seq);
}

TEST(a_journal_is_read_back_from_any_entry)
{
	struct journal journal = {0};
	struct cursor cursor = {0};

	set_limits(MIB, 64 * MIB);
	add_numbered(&journal, 1000);
	ck_assert_int_gt(file_status().st_size, 8 * MIB);
	require_numbered(&journal, cursor);
	journal_skip(&journal, &cursor, 555);
	ck_assert(cursor.seq > 530 && cursor.seq <= 555);
	require_numbered(&journal, cursor);
	journal_trim(&journal, journal.end, MIB);
	ck_assert(journal.first.seq > 870 && journal.first.seq <= 896 && !journal.lost_to_disk);
	require_numbered(&journal, journal.first);
	journal_free(&journal);
}

static bool
is_awaited_from_500(const struct journal *journal UNUSED, int64_t seq)
{
	return seq > 500;
}

TEST(a_journal_loses_to_a_full_disk_only_what_no_reader_awaits)
{
	struct journal journal = {.is_awaited = is_awaited_from_500};

	set_limits(MIB, MIB);
	add_numbered(&journal, 1000);
	ck_assert(journal.first.seq > 470 && journal.first.seq <= 500 && journal.lost_to_disk);
	require_numbered(&journal, journal.first);
	journal_free(&journal);
}

TEST(a_journal_forgets_what_cannot_be_read_back)
{
	struct journal journal = {0};
	struct journal_entry entry;
	struct cursor cursor = {0};

	set_limits(MIB, 64 * MIB);
	add_numbered(&journal, 200);
	ck_assert_int_eq(ftruncate(file, 0), 0);
	ck_assert(!journal_read(&journal, &cursor, &entry));
	ck_assert(journal.first.seq > 0 && journal.lost_to_disk);
	journal_free(&journal);
}
