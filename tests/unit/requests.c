#include "protocol/requests.h"

#include "tests/unit/unit.h"

static struct buf why;

/* Takes JSON with ' for ", which is easier to read here. */
static enum error_code
judge(const char *quoted)
{
	char *text = xstrdup(quoted);
	const struct request_schema *type;

	for (char *at = text; (at = strchr(at, '\''));)
		*at = '"';
	buf_clear(&why);

	struct json *frame = json_parse(text, strlen(text), &(struct json_rules){0}, &why);
	ck_assert_msg(frame, "%s", buf_string(&why));
	enum error_code code = request_identify(frame, &type, &why);

	if (code == ERROR_NONE && !request_check(frame, type, &why))
		code = ERROR_BAD_REQUEST;
	json_free(frame);
	free(text);
	return code;
}

static const char *const accepted[] = {
    "{'type':'hello','id':1}",
    "{'type':'open','session':null,'timeout':null}",
    "{'type':'open','session':'_a.b-9','create':false,'kernel':'python','workspace':'/é',"
    "'env':{'A':''},'timeout':0,'idle_timeout':0.5,'max_output':1,'truncate':'end',"
    "'memory_mb':64,'network':'host'}",
    "{'type':'execute','session':'s','code':''}",
    "{'type':'execute','session':'s','code':'\\u0000\\ud83d\\ude00','timeout':1e3}",
    "{'type':'complete','session':'s','code':'x','cursor':0}",
    "{'type':'input_response','call':1,'text':'yes'}",
};

TEST_EACH(good_requests_pass, COUNT_OF(accepted))
{
	ck_assert_msg(judge(accepted[_i]) == ERROR_NONE, "%s", buf_string(&why));
}

static const char *const refused[][2] = {
    {"[]", "must be a JSON object"},
    {"{'Type':'hello'}", "needs a \"type\""},
    {"{'type':5}", "needs a \"type\""},
    {"{'type':'hello','session':'s'}", "hello has no field \"session\""},
    {"{'type':'hello','id\\u0000':1}", "no field"},
    {"{'type':'open','timeuot':null}", "did you mean \"timeout\""},
    {"{'type':'execute','session':'s'}", "execute needs \"code\""},
    {"{'type':'execute','session':null,'code':''}", "execute needs \"session\""},
    {"{'type':'execute','session':'s','code':5}", "\"code\" must be a string"},
    {"{'type':'execute','session':'s','code':'\\ud800'}", "lone surrogate"},
    {"{'type':'open','session':'a\\u0000b'}", "\"session\" must"},
    {"{'type':'open','session':'../a'}", "\"session\" must"},
    {"{'type':'open','workspace':''}", "must be a path"},
    {"{'type':'open','workspace':'/a\\u0000'}", "must be a path"},
    {"{'type':'open','create':1}", "true or false"},
    {"{'type':'open','truncate':'End'}", "\"middle\" or \"end\""},
    {"{'type':'open','timeout':-0.1}", "seconds"},
    {"{'type':'open','timeout':1e999}", "seconds"},
    {"{'type':'open','timeout':'5'}", "seconds"},
    {"{'type':'open','max_output':0}", "an integer from 1"},
    {"{'type':'open','max_output':1.5}", "an integer from 1"},
    {"{'type':'open','max_output':18446744073709551621}", "an integer from 1"},
    {"{'type':'open','env':['A=1']}", "object of strings"},
    {"{'type':'open','env':{'A':1}}", "A must be a string"},
    {"{'type':'open','env':{'A':'\\u0000'}}", "without NUL"},
    {"{'type':'open','env':{'':'1'}}", "cannot name a variable"},
    {"{'type':'open','env':{'A=B':'1'}}", "cannot name a variable"},
    {"{'type':'open','env':{'A\\u0000':'1'}}", "cannot name a variable"},
};

TEST_EACH(bad_requests_are_told_the_cause, COUNT_OF(refused))
{
	ck_assert_int_eq(judge(refused[_i][0]), ERROR_BAD_REQUEST);
	REQUIRE_CONTAINS(buf_string(&why), refused[_i][1]);
}

TEST(an_unknown_type_gets_a_suggestion)
{
	ck_assert_int_eq(judge("{'type':'hello\\u0000'}"), ERROR_UNKNOWN_TYPE);
	ck_assert_int_eq(judge("{'type':'Execute'}"), ERROR_UNKNOWN_TYPE);
	REQUIRE_CONTAINS(buf_string(&why), "did you mean \"execute\"");
}

TEST(every_type_refuses_an_unknown_field)
{
	for (const struct request_schema *type = request_schemas; type->name; type++) {
		char *text = xasprintf("{'type':'%s','?':1}", type->name);

		ck_assert_int_eq(judge(text), ERROR_BAD_REQUEST);
		REQUIRE_CONTAINS(buf_string(&why), "has no field");
		free(text);
	}
}

static bool
takes_environment(size_t variables, size_t value_len)
{
	struct buf text = {0};

	buf_add_string(&text, "{'type':'open','env':{");
	for (size_t i = 0; i < variables; i++) {
		buf_printf(&text, "%s'V%04zu':'", i > 0 ? "," : "", i);
		add_repeated(&text, "x", value_len);
		buf_add_char(&text, '\'');
	}
	buf_add_string(&text, "}}");

	bool taken = judge(buf_string(&text)) == ERROR_NONE;
	buf_free(&text);
	return taken;
}

TEST(an_environment_is_held_to_what_a_program_can_start_with)
{
	size_t longest = 128 * KIB - sizeof("V0000=");

	ck_assert(takes_environment(1, longest) && !takes_environment(1, longest + 1));
	ck_assert(takes_environment(8, longest) && !takes_environment(9, longest));
	ck_assert(takes_environment(4096, 0) && !takes_environment(4097, 0));
}

TEST(names_follow_the_published_pattern)
{
	static const char *const bad[] = {"", ".", "..", "-a", "a/b", "a b", "a\n", "é"};
	char name[MAX_NAME_LENGTH + 2] = {0};

	for (size_t i = 0; i < COUNT_OF(bad); i++)
		ck_assert_msg(!is_valid_name(bad[i]), "%s", bad[i]);
	ck_assert(is_valid_name(memset(name, 'a', 64)));
	ck_assert(!is_valid_name(memset(name, 'a', 65)));
}
