#include "helpers/library/markdown.h"

#include <md4c.h>
#include <string.h>

#include "common/strlist.h"

#define STOP (-1)

struct reading {
	struct outline *outline;
	struct buf text; /* of the item that is being read */
	size_t link_start;
	size_t most_bytes; /* a reference repeats its address, and a table pads its rows */
	unsigned list_depth;
};

static int
check_size(const struct reading *reading)
{
	return reading->outline->body.len + reading->text.len > reading->most_bytes ? STOP : 0;
}

static int
end_item(struct reading *reading, enum label label, unsigned level)
{
	bool ok =
	    outline_add(reading->outline, label, level, reading->text.data, reading->text.len);

	buf_truncate(&reading->text, 0);
	return ok ? 0 : STOP;
}

static int
end_prose(struct reading *reading)
{
	return end_item(reading, reading->list_depth ? LABEL_LIST_ITEM : LABEL_PARAGRAPH, 0);
}

static bool
is_within_table(MD_BLOCKTYPE type)
{
	return type == MD_BLOCK_THEAD || type == MD_BLOCK_TBODY || type == MD_BLOCK_TR ||
	       type == MD_BLOCK_TH || type == MD_BLOCK_TD;
}

static int
enter_block(MD_BLOCKTYPE type, void *detail UNUSED, void *context)
{
	struct reading *reading = context;

	if (type == MD_BLOCK_TH || type == MD_BLOCK_TD)
		buf_add_string(&reading->text, "| ");
	if (is_within_table(type))
		return check_size(reading);
	/* An item of a tight list has no paragraph around its text. */
	int status = end_prose(reading);

	reading->list_depth += type == MD_BLOCK_LI;
	return status;
}

static int
leave_block(MD_BLOCKTYPE type, void *detail, void *context)
{
	struct reading *reading = context;

	if (type == MD_BLOCK_H)
		return end_item(reading, LABEL_HEADING, ((MD_BLOCK_H_DETAIL *)detail)->level);
	if (type == MD_BLOCK_CODE)
		return end_item(reading, LABEL_CODE, 0);
	if (type == MD_BLOCK_TABLE)
		return end_item(reading, LABEL_TABLE, 0);
	if (type == MD_BLOCK_TH || type == MD_BLOCK_TD)
		buf_add_char(&reading->text, ' ');
	if (type == MD_BLOCK_TR)
		buf_add_string(&reading->text, "|\n");
	if (is_within_table(type))
		return 0;
	int status = end_prose(reading);

	reading->list_depth -= type == MD_BLOCK_LI;
	return status;
}

static int
enter_span(MD_SPANTYPE type, void *detail UNUSED, void *context)
{
	struct reading *reading = context;

	if (type == MD_SPAN_A)
		reading->link_start = reading->text.len;
	return 0;
}

static int
leave_span(MD_SPANTYPE type, void *detail, void *context)
{
	struct reading *reading = context;
	struct buf *text = &reading->text;

	if (type != MD_SPAN_A)
		return 0;
	const MD_ATTRIBUTE *address = &((MD_SPAN_A_DETAIL *)detail)->href;

	if (address->size > 0 && address->text[0] != '#' &&
	    (text->len - reading->link_start != address->size ||
	     memcmp(text->data + reading->link_start, address->text, address->size) != 0))
		buf_printf(text, " (%.*s)", (int)address->size, address->text);
	return check_size(reading);
}

static int
take_text(MD_TEXTTYPE type UNUSED, const MD_CHAR *text, MD_SIZE size, void *context)
{
	struct reading *reading = context;

	buf_add(&reading->text, text, size);
	return 0;
}

/* If the line is "---", perhaps with blanks after it, returns the next line. Otherwise NULL. */
static const char *
skip_fence(const char *line)
{
	if (!starts_with(line, "---"))
		return NULL;
	line += strlen("---");
	line += strspn(line, " \t");
	return *line == '\n' ? line + 1 : NULL;
}

/* CommonMark knows nothing of YAML front matter, and would make a heading of it. */
static size_t
measure_front_matter(const char *text)
{
	const char *at = skip_fence(text), *end;

	if (!at || at[strcspn(at, ":\n")] != ':')
		return 0;
	while ((at = strchr(at, '\n')))
		if ((end = skip_fence(++at)))
			return end - text;
	return 0;
}

bool
markdown_outline(const char *text, size_t len, struct outline *outline)
{
	static const MD_PARSER parser = {.flags = MD_FLAG_TABLES,
	                                 .enter_block = enter_block,
	                                 .leave_block = leave_block,
	                                 .enter_span = enter_span,
	                                 .leave_span = leave_span,
	                                 .text = take_text};
	struct reading reading = {outline, .most_bytes = 3 * len + MIB};
	size_t front = measure_front_matter(text);
	bool ok = outline_add(outline, LABEL_CODE, 0, text, front) &&
	          md_parse(text + front, len - front, &parser, &reading) == 0;

	buf_free(&reading.text);
	return ok;
}
