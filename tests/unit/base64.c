#include "common/base64.h"
#include "tests/unit/unit.h"

TEST(the_vectors_of_the_rfc_go_both_ways)
{
	static const char *const encoded[] = {"",         "Zg==",     "Zm8=",    "Zm9v",
	                                      "Zm9vYg==", "Zm9vYmE=", "Zm9vYmFy"};

	for (size_t len = 0; len < COUNT_OF(encoded); len++) {
		struct buf text = {0}, bytes = {0};

		base64_encode(&text, "foobar", len);
		ck_assert_str_eq(buf_string(&text), encoded[len]);
		ck_assert(base64_decode(&bytes, text.data, text.len));
		ck_assert(bytes.len == len && memcmp(buf_string(&bytes), "foobar", len) == 0);
		buf_free(&text);
		buf_free(&bytes);
	}
}

TEST(other_characters_are_refused)
{
	struct buf bytes = {0};

	ck_assert(!base64_decode(&bytes, BYTES("Zm9v!")));
	ck_assert(!base64_decode(&bytes, BYTES("Zm\0v")));
	buf_free(&bytes);
}
