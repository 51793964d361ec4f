#include "supervisor/guard/guard.h"

#include "supervisor/guard/parser.h"

/* The limit on bytes that are read again or made by brace lists. It grows with the cell. */
#define BASE_BUDGET (256 * KIB)
#define BUDGET_PER_BYTE 4

bool
guard_finds_catastrophe(const char *code, size_t len, struct buf *reason)
{
	if (len == 0)
		return false;
	struct scan scan = {
	    .reason = reason,
	    .code = code,
	    .command = code,
	    .budget = BASE_BUDGET + BUDGET_PER_BYTE * len,
	};
	struct lexer lexer = {&scan, code, .end = code + len};

	parse_script(&lexer);
	lexer_free(&lexer);
	return scan.refused;
}
