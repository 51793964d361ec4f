#include "worker/shell/queries.h"

#include <string.h>

#include "common/alloc.h"
#include "common/log.h"
#include "common/utf8.h"
#include "protocol/json_write.h"
#include "worker/shell/bash.h"
#include "worker/shell/completeness.h"
#include "worker/shell/completion.h"
#include "worker/shell/variables.h"
#include "worker/shell/words.h"

struct query {
	char *text;
	size_t cursor; /* in bytes */
	struct buf answer;
};

static void
put_completions(struct query *query)
{
	struct strlist matches = {0};
	struct word word = words_find(query->text, query->cursor);

	completion_find(query->text, &word, &matches);
	json_open(&query->answer, "matches", '[');
	for (size_t i = 0; i < matches.count; i++)
		json_put_string(&query->answer, NULL, matches.items[i]);
	json_close(&query->answer, ']');
	json_put_integer(&query->answer, "start", utf8_count(query->text, word.start));
	json_put_integer(&query->answer, "end", utf8_count(query->text, word.end));
	strlist_free(&matches);
}

/* Prints what `type` and `help` would, or else `declare -p`. */
static void
print_description(char *name, enum word_role role)
{
	if (role == WORD_VARIABLE || !describe_command(name, CDESC_SHORTDESC)) {
		show_name_attributes(name, 0);
		return;
	}
	const struct builtin *builtin = builtin_address_internal(name, 0);

	if (!builtin || find_function(name) || find_alias(name))
		return;
	printf("\n%s\n\n", builtin->short_doc);
	for (char *const *line = builtin->long_doc; line && *line; line++)
		printf("%s\n", *line);
}

static void
put_description(struct query *query)
{
	struct word word = words_find(query->text, query->cursor);
	char *name = words_whole(query->text, &word), *text;
	FILE *real_stdout = stdout;
	size_t len;

	if (!(stdout = open_memstream(&text, &len)))
		fatal("cannot describe a name: %m");
	if (name[0])
		print_description(name, word.role);
	if (fclose(stdout) != 0)
		fatal("cannot describe a name: %m");
	stdout = real_stdout;
	json_put_text(&query->answer, "text", text, len);
	free(text);
	free(name);
}

void
queries_answer(const struct job *job)
{
	struct query query = {.text = xstrndup(job->text, job->len)};

	query.cursor = utf8_offset(query.text, strlen(query.text), job->cursor);
	json_open(&query.answer, NULL, '{');
	switch (job->kind) {
	case JOB_INSPECT:
		variables_put(&query.answer);
		break;
	case JOB_COMPLETE:
		put_completions(&query);
		break;
	case JOB_DESCRIBE:
		put_description(&query);
		break;
	case JOB_IS_COMPLETE:
		json_put_string(&query.answer, "status", completeness_status(job->text, job->len));
		/* An indent would become part of a here-document or a string. */
		json_put_string(&query.answer, "indent", "");
		break;
	default:
		fatal("this kernel has no job of kind %d", job->kind);
	}
	json_close(&query.answer, '}');
	jobs_put(RECORD_ANSWER, query.answer.data, query.answer.len);
	jobs_finish(OUTCOME_OK, 0, 0);
	buf_free(&query.answer);
	free(query.text);
}
