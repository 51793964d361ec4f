#include <sodium.h>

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
		ck_assert(base64_decode(&bytes, text.data, text.len, BASE64_EXACT_PADDING));
		ck_assert(bytes.len == len && memcmp(buf_string(&bytes), "foobar", len) == 0);
		buf_free(&text);
		buf_free(&bytes);
	}
}

TEST(other_characters_are_refused)
{
	struct buf bytes = {0};

	ck_assert(!base64_decode(&bytes, BYTES("Zm9v!"), BASE64_ANY_PADDING));
	ck_assert(!base64_decode(&bytes, BYTES("Zm\0v"), BASE64_ANY_PADDING));
	buf_free(&bytes);
}

TEST(padding_may_be_left_out_only_where_that_is_allowed)
{
	struct buf bytes = {0};

	ck_assert(base64_decode(&bytes, BYTES("Zm9v\r\nYg"), BASE64_ANY_PADDING));
	ck_assert_str_eq(buf_string(&bytes), "foob");
	ck_assert(!base64_decode(&bytes, BYTES("Zm9v\r\nYg"), BASE64_EXACT_PADDING));
	buf_free(&bytes);
}

TEST(exact_padding_agrees_with_libsodium_on_every_short_text)
{
	static const char alphabet[] = "AQE/=\n";
	const size_t base = strlen(alphabet);
	char text[6];

	for (size_t len = 0, texts = 1; len <= sizeof(text); len++, texts *= base) {
		for (size_t number = 0; number < texts; number++) {
			unsigned char expected[sizeof(text)];
			size_t size = 0;
			struct buf bytes = {0};

			for (size_t i = 0, rest = number; i < len; i++, rest /= base)
				text[i] = alphabet[rest % base];
			bool ok =
			    sodium_base642bin(expected, sizeof(expected), text, len, "\r\n", &size,
			                      NULL, sodium_base64_VARIANT_ORIGINAL) == 0;

			if (base64_decode(&bytes, text, len, BASE64_EXACT_PADDING) != ok ||
			    (ok &&
			     (bytes.len != size || memcmp(buf_string(&bytes), expected, size))))
				ck_abort_msg("they differ on \"%.*s\"", (int)len, text);
			buf_free(&bytes);
		}
	}
}
