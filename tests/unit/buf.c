#include "common/buf.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "tests/unit/dice.h"
#include "tests/unit/unit.h"

PROPERTY(a_buffer_behaves_as_a_plain_array, 200)
{
	static char model[100 * 6000];
	struct buf buf = {0};
	size_t len = 0;

	for (int step = 0; step < 100; step++) {
		size_t action = dice_below(5), size = dice_below(len + 1);

		if (action == 0) {
			buf_consume(&buf, size);
			memmove(model, model + size, len -= size);
		} else if (action == 1) {
			buf_truncate(&buf, len = size);
		} else if (action == 2) {
			REQUIRE(buf_string(&buf)[len] == '\0');
		} else {
			size = dice_chunk(6000);
			for (size_t i = 0; i < size; i++)
				model[len + i] = (char)(step + i);
			buf_add(&buf, model + len, size);
			len += size;
		}
		REQUIRE(holds(&buf, model, len));
	}
	char *taken = buf_take(&buf);
	REQUIRE(memcmp(taken, model, len) == 0 && taken[len] == '\0' && !buf.base);
	free(taken);
}

TEST(a_queue_that_never_empties_does_not_grow)
{
	struct buf queue = {0};

	add_repeated(&queue, "x", 1000);
	for (int i = 0; i < 100000; i++) {
		buf_add_string(&queue, "0123456789");
		buf_consume(&queue, 10);
	}
	ck_assert_uint_le(queue.capacity, 4 * KIB);
	buf_free(&queue);
}

TEST(clearing_gives_back_a_large_buffer)
{
	struct buf buf = {0};

	add_repeated(&buf, "x", 100000);
	buf_clear(&buf);
	ck_assert_uint_eq(buf.capacity, 0);
}

TEST(fail_explains_and_keeps_errno)
{
	struct buf why = {0};

	errno = ENOENT;
	bool result = fail(&why, "cannot open %s: %m", "x");
	REQUIRE(!result && errno == ENOENT);
	ck_assert_str_eq(buf_string(&why), "cannot open x: No such file or directory");
	buf_free(&why);
}

TEST(a_full_pipe_loses_nothing_and_a_closed_one_is_an_error)
{
	struct buf text = {0}, out = {0}, in = {0};
	int ends[2];

	ck_assert(pipe2(ends, O_NONBLOCK) == 0 && signal(SIGPIPE, SIG_IGN) != SIG_ERR);
	dice_seed(1);
	dice_text(&text, 2 * MIB);
	buf_add(&out, text.data, text.len);
	while (in.len < text.len)
		REQUIRE(buf_flush(&out, ends[1]) && buf_read(&in, ends[0], 10000) > 0);
	ck_assert(out.len == 0 && holds(&in, text.data, text.len));
	ck_assert(close(ends[0]) == 0);
	REQUIRE(!buf_flush(&text, ends[1]) && errno == EPIPE);
	buf_free(&text);
	buf_free(&out);
	buf_free(&in);
}
