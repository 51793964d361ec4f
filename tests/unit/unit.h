/*
 * What every unit test includes. A test registers itself, in a suite named after its file, and
 * runs in a process of its own: `CK_RUN_SUITE=utf8 build/unit-tests` runs one file.
 */
#pragma once

#include <check.h>
#include <errno.h>
#include <string.h>

/* An old name of ck_abort_msg(), and also a function of ours. */
#undef fail

#include "common/alloc.h"
#include "common/buf.h"

/* Runs once for each `_i` below `count`. */
#define TEST_EACH(name, count)                                                                     \
	static const TTest *name;                                                                  \
	__attribute__((constructor)) static void register_##name(void)                             \
	{                                                                                          \
		unit_register(__FILE__, name, count);                                              \
	}                                                                                          \
	START_TEST(name)

#define TEST(name) TEST_EACH(name, 1)

/* Runs `rounds` times, each with its own fixed seed for dice.h. */
#define PROPERTY(name, rounds)                                                                     \
	static void name##_round(void);                                                            \
	TEST(name)                                                                                 \
	{                                                                                          \
		unit_repeat(name##_round, rounds);                                                 \
	}                                                                                          \
	static void name##_round(void)

/* ck_assert() for inner loops: it writes nothing while it holds. A failure names the seed. */
#define REQUIRE(condition)                                                                         \
	((condition) ? (void)0 : ck_abort_msg("%s is false (seed %u)", #condition, unit_seed))

#define REQUIRE_CONTAINS(text, part)                                                               \
	ck_assert_msg(strstr(text, part), "\"%.500s\" lacks \"%s\"", text, part)

/* A string literal as two arguments: its bytes, NULs included, and their count. */
#define BYTES(literal) literal, sizeof(literal) - 1

extern unsigned unit_seed;

void unit_register(const char *file, const TTest *test, int count);
void unit_repeat(void (*round)(void), unsigned rounds);

bool holds(const struct buf *buf, const char *data, size_t len);
void add_repeated(struct buf *out, const char *text, size_t times);

/* Moves into an empty folder, which goes when the run ends. Root becomes an ordinary user. */
void enter_scratch_folder(void);
