#include "common/flags.h"
#include "tests/unit/unit.h"

static const struct flag_rule rules[] = {
    {"--quiet", 'q', .help = "say less"},
    {"--title", 't', VALUE_TEXT, "TEXT", .help = "a title"},
    {"--home", 0, VALUE_WORD, "DIR", .help = "a folder"},
    {"--listen", 0, VALUE_OPTIONAL_WORD, "SOCKET", .help = "serve"},
    {"--mode", 0, VALUE_CHOICE, "on|off", .help = "a mode"},
    {"--count", 0, VALUE_INTEGER, "N", .help = "how many", .least = 1, .most = 10},
    {"--wait", 0, VALUE_SECONDS, "SECONDS", .help = "how long", .most = 1000},
    {"--set", 's', VALUE_TEXT, "PAIR", .help = "a setting", .is_repeatable = true},
    {.name = "--hidden"},
    {"--pair", 'p', VALUE_PAIR, "NAME VALUE", .is_repeatable = true,
     .aliases = (const char *const[]){"--pair_of", NULL}},
};
static const struct flag_advice advice[] = {{"--loud", "leave out --quiet"}, {NULL, NULL}};
static const struct flag_table table = {rules, COUNT_OF(rules), advice};

static const char *const cases[][2] = {
    {"a -q b --title x -", "--quiet() --title(x) a b -"},
    {"--title=x=y -sa -s b --set=c", "--title(x=y) --set(a,b,c) "},
    {"-qtx", "--quiet() --title(x) "},
    {"--title --quiet", "--title(--quiet) "},
    {"--title -- -q", "--quiet() --title(--) "},
    {"a -- -q --", "a -q --"},
    {"--listen", "--listen() "},
    {"--listen path", "--listen(path) "},
    {"--listen=path a", "--listen(path) a"},
    {"--listen --home -x", "--home(-x) --listen() "},
    {"--home=--x --hidden", "--home(--x) --hidden() "},
    {"--mode off --count 010 --wait 1e3", "--mode(off) --count(010) --wait(1e3) "},
    {"-p a=1 x -p b -q -pc -- --pair_of d e y", "--pair(a=1,b,-q,c,--,d,e) x y"},

    {"--home --quiet", "--home needs DIR"},
    {"--home", "--home needs DIR"},
    {"-t", "-t needs TEXT"},
    {"-p a", "-p takes NAME VALUE or NAME=VALUE, and \"a\" has no value"},
    {"--pair_o a b", "unknown flag \"--pair_o\""},
    {"--loud=1", "there is no --loud: leave out --quiet"},
    {"--listen=", "--listen is empty"},
    {"--quiet=1", "--quiet takes no value"},
    {"-q --quiet --bad", "--quiet is given twice"},
    {"--mode o", "--mode takes on|off, not \"o\""},
    {"--count 11", "--count takes a number from 1 to 10, not \"11\""},
    {"--count 1e0", "--count takes a number from 1 to 10, not \"1e0\""},
    {"--wait nan", "--wait takes a number of seconds from 0 to 1000, not \"nan\""},
    {"--wait=", "--wait takes a number of seconds from 0 to 1000, not \"\""},
    {"--li", "unknown flag \"--li\" (did you mean \"--listen\"?)"},
    {"--qui=1", "unknown flag \"--qui\" (did you mean \"--quiet\"?)"},
    {"--h", "unknown flag \"--h\" (did you mean \"--home\"?)"},
    {"--hiden", "unknown flag \"--hiden\""},
    {"-qz", "unknown flag \"-qz\"; if it is not meant as one, put -- before it"},
    {"-:", "unknown flag \"-:\"; if it is not meant as one, put -- before it"},
};

/* Appends the flags and operands that were read, or else the fault. */
static void
parse(const char *line, struct buf *out)
{
	struct strlist argv = {0}, operands = {0}, repeated[COUNT_OF(rules)] = {0};
	const char *values[COUNT_OF(rules)] = {0};

	strlist_add(&argv, "program");
	strlist_split(&argv, line, strlen(line), ' ');
	bool ok = flags_parse(&table, (int)argv.count, argv.items,
	                      &(struct flag_results){values, repeated, &operands, NULL}, out);

	for (size_t i = 0; i < COUNT_OF(rules); i++) {
		if (ok && values[i]) {
			buf_printf(out, "%s(%s", rules[i].name, repeated[i].count ? "" : values[i]);
			strlist_join(&repeated[i], ",", out);
			buf_add_string(out, ") ");
		}
		strlist_free(&repeated[i]);
	}
	if (ok)
		strlist_join(&operands, " ", out);
	strlist_free(&operands);
	strlist_free(&argv);
}

TEST(each_spelling_is_read_or_refused_with_its_cause)
{
	/* It would make a plain getopt_long() stop at the first operand. */
	ck_assert(setenv("POSIXLY_CORRECT", "1", 1) == 0);
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct buf out = {0};

		parse(cases[i][0], &out);
		ck_assert_str_eq(buf_string(&out), cases[i][1]);
		buf_free(&out);
	}
}

TEST(help_has_the_flags_of_the_set_that_are_not_hidden)
{
	struct buf out = {0};

	flags_describe(&table, FLAG_BIT(1) | FLAG_BIT(3) | FLAG_BIT(8), &out);
	ck_assert_str_eq(buf_string(&out), "  -t, --title TEXT            a title\n"
	                                   "  --listen [SOCKET]           serve\n");
	buf_free(&out);
}
