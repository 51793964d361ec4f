/* One conformance suite: each test runs against the stored kind and against its twin. */
#include "helpers/store/instances.h"

#include "helpers/store/schema.h"
#include "tests/unit/unit.h"

#define CONFORMS(name)                                                                             \
	static void name##_for(struct instances *store);                                           \
	TEST_EACH(name, 2)                                                                         \
	{                                                                                          \
		with_kind(_i, name##_for);                                                         \
	}                                                                                          \
	static void name##_for(struct instances *store)

static const struct instance full = {"a", "ssh", "box", "thread", "snap", "run", 1700000000123};
static const struct instance bare = {"a", "modal", "other", "t2", NULL, NULL, 5};
static const struct instance neighbour = {"a'%", "local", "b", "t", "", NULL, 0};

#define FULL "a ssh box thread snap run 1700000000123;"
#define BARE "a modal other t2 - - 5;"
#define NEIGHBOUR "a'% local b t  - 0;"

static void
with_kind(bool is_stored, void (*test)(struct instances *store))
{
	struct database db = {0};

	enter_scratch_folder();
	ck_assert(!is_stored || database_open(&db, "store.db", &store_format));

	struct instances *store = is_stored ? instances_in_database(&db) : instances_in_memory();

	test(store);
	store->free(store);
	database_close(&db);
}

static void
describe(void *out, const struct instance *it)
{
	buf_printf(out, "%s %s %s %s %s %s %lld;", it->key, it->provider, it->sandbox_id,
	           it->thread_id, it->snapshot_id ?: "-", it->run_id ?: "-",
	           (long long)it->updated_at_ms);
}

static void
expect(struct instances *store, const char *key, const char *expected)
{
	struct buf found = {0};

	ck_assert(store->get(store, key, describe, &found));
	ck_assert_str_eq(buf_string(&found), expected);
	buf_free(&found);
}

CONFORMS(a_missing_key_gives_none)
{
	expect(store, "a", "");
	expect(store, NULL, "");
}

CONFORMS(a_record_comes_back_whole)
{
	ck_assert(store->upsert(store, &full));
	expect(store, "a", FULL);
}

CONFORMS(an_absent_optional_stays_absent_and_an_empty_one_empty)
{
	ck_assert(store->upsert(store, &neighbour));
	expect(store, "a'%", NEIGHBOUR);
}

CONFORMS(upsert_replaces_the_whole_record)
{
	ck_assert(store->upsert(store, &full) && store->upsert(store, &bare));
	expect(store, NULL, BARE);
}

CONFORMS(keys_do_not_affect_each_other)
{
	ck_assert(store->upsert(store, &neighbour) && store->upsert(store, &full));
	expect(store, NULL, FULL NEIGHBOUR);
	expect(store, "a", FULL);
	expect(store, "A", "");
	expect(store, "", "");
	ck_assert(store->remove(store, "a"));
	expect(store, "a", "");
	expect(store, NULL, NEIGHBOUR);
}

CONFORMS(deleting_a_missing_key_is_fine)
{
	ck_assert(store->remove(store, "a"));
	ck_assert(store->upsert(store, &neighbour) && store->remove(store, "a"));
	expect(store, NULL, NEIGHBOUR);
}

CONFORMS(a_record_is_copied)
{
	char provider[] = "ssh";
	struct instance mine = full;

	mine.provider = provider;
	ck_assert(store->upsert(store, &mine));
	provider[0] = 'X';
	expect(store, "a", FULL);
}
