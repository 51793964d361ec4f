/* Stands in for libFuzzer: gives the target each file that is named, and says which. */
#include <stdio.h>

#include "common/alloc.h"
#include "common/file.h"
#include "tests/fuzz/support/fuzz.h"

int
main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		struct buf text = {0};

		fprintf(stderr, "%s\n", argv[i]);
		REQUIRE(file_read(argv[i], MIB, &text));

		/* Of the exact size, so that ASan sees a read past the end. */
		uint8_t *input = xcalloc(MAX(text.len, 1), 1);

		memcpy(input, buf_string(&text), text.len);
		LLVMFuzzerTestOneInput(input, text.len);
		free(input);
		buf_free(&text);
	}
	return 0;
}
