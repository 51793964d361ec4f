"""inspect, complete, describe and is_complete, in a Python session."""
import pythons
from harness import ok


def variables(session):
    listed = ok(session.ask("inspect"))["variables"]
    return {row["name"]: (row["type"], row["preview"]) for row in listed}


def at_bar(session, kind, marked):
    """Asks with the cursor where `marked` has a bar."""
    return ok(session.ask(kind, code=marked.replace("|", ""), cursor=marked.index("|")))


def completed(session, marked):
    """The code as each match would leave it."""
    code, answer = marked.replace("|", ""), at_bar(session, "complete", marked)
    return [code[:answer["start"]] + match + code[answer["end"]:] for match in answer["matches"]]


def test_inspect_lists_the_users_variables(session):
    assert variables(session) == {}
    ok(session.run("import decimal\nn = 1\n_own = 2\nd = {'a': [1]}\nm = decimal.Decimal(3)\nn"))
    assert variables(session) == {
        "n": ("int", "1"), "d": ("dict", "{'a': [1]}"), "m": ("Decimal", "Decimal('3')")}


def test_inspect_is_bounded(session):
    ok(session.run("""
text, number, cycle = 'x' * 10**7, 10**100000, []
cycle.append(cycle)
globals().update({f'v{n}': n for n in range(600)})"""))
    listed = variables(session)
    assert len(listed) == 500 and {"text", "number", "cycle"} <= set(listed)
    assert max(len(preview) for _, preview in listed.values()) == 100


def test_inspect_runs_no_user_code(session):
    ok(session.run("""
calls = []
def spy(*args): calls.append(args); raise RuntimeError
hooks = dict.fromkeys(['__repr__', '__str__', '__len__', '__iter__', '__getattribute__'], spy)
Meta = type('Meta', (type,), {**hooks, '__eq__': spy, '__hash__': spy})
Sly = Meta('Sly', (list,), hooks)
sly = Sly()
nested = [sly, Sly]"""))
    assert variables(session)["sly"][0] == "Sly"
    assert session.value("len(calls)") == "0"


def test_complete(session, lab):
    lab.write("data/table.csv", "")
    lab.write("local_module.py", "raise RuntimeError")
    ok(session.run("import os\ngrößer = {'key': 'text'}\ndef plot(*, colour): pass"))
    expected = {
        "'😀' + grö| + 1": ["'😀' + größer + 1"],
        "whil|": ["while"],
        "os.path.isf|": ["os.path.isfile"],
        "größer['k|']": ["größer['key']"],
        "größer['key'].upp|": ["größer['key'].upper"],
        "plot(col|": ["plot(colour="],
        "import local_m|": ["import local_module"],
        "from os import getcwdb|": ["from os import getcwdb"],
        "open('data/t|": ["open('data/table.csv"],
        "unknown.|": [],
        "# whil|": [],
    }
    assert {marked: completed(session, marked) for marked in expected} == expected


def assert_keys(session, expected):
    """Maps the code before the cursor to its matches."""
    assert {code: at_bar(session, "complete", code + "|")["matches"]
            for code in expected} == expected


def test_keys_are_completed_as_they_must_be_typed(session):
    ok(session.run(r"""d = {"a key": {"inner": 1}, "it's": 2, "i\\\n\033": 3, 4: 4}"""))
    assert_keys(session, {
        "d['a k": ["a key"], 'd[ "a key"]["': ["inner"], "d['it": [r"it\'s"], 'd["it': ["it's"],
        r"d['it\'": [r"it\'s"], 'd["i\\': [r"i\\\n\x1b"], "d['a key', '": [], "d[1 + 'a": []})
    assert completed(session, "len(d['a k|'])") == ["len(d['a key'])"]


def test_the_labels_of_pandas_are_completed(lab):
    session = lab.serve(python=pythons.find("lab")).open()
    ok(session.run("""import pandas as pd
df = pd.DataFrame({'unit price': [1, 2], 'year': [3, 4], 5: [5, 6]}, index=['north', 'south'])
wide = pd.concat({'left': df, 'right': df}, axis=1)"""))
    columns, rows = ["unit price", "year"], ["north", "south"]
    assert_keys(session, {
        'df["': columns, 'df["unit p': ["unit price"], 'df[["year", "': columns,
        'df.loc[:, "': columns, 'df.loc[df.year.isin([1, 2]), ["year",\n "': columns,
        'df.loc["': rows, 'df.loc[["north", "': rows, 'df.loc["north":"': rows,
        'df.at["north", "': columns, 'df["year"]["': rows, 'df.year.loc["': rows,
        'df.loc[:, :, "': [], 'df.iloc["': [], 'wide["': ["left", "right"]})


def test_the_columns_of_polars_are_completed(lab):
    session = lab.serve(python=pythons.science()).open()
    ok(session.run("import polars\ndf = polars.DataFrame({'unit price': [1], 'year': [2]})"))
    assert_keys(session, dict.fromkeys(['df["', 'df[:, "', 'df[["year", "'],
                                       ["unit price", "year"]))


def test_complete_and_describe_call_nothing(session):
    ok(session.run("calls = []\ndef launch(): calls.append(1); return 'text'"))
    assert completed(session, "launch().upp|") == []
    assert at_bar(session, "describe", "launch().upp|er")["text"] == ""
    assert session.value("calls") == "[]"


def test_describe(session):
    ok(session.run("def area(width, height=1):\n    'Multiplies them.'\nsize = 12"))
    for marked in "area|", "ar|ea(1)", "area(1, |":
        text = at_bar(session, "describe", marked)["text"]
        assert "area(width, height=1)" in text and "Multiplies them." in text
    assert at_bar(session, "describe", "size|")["text"].startswith("Type: int\nValue: 12\n")
    assert at_bar(session, "describe", "unknown|")["text"] == ""


def test_is_complete(session):
    expected = {
        "": ("complete", ""),
        "x = 1": ("complete", ""),
        "await f()": ("complete", ""),
        "if x: pass": ("complete", ""),
        "if x:\n    pass\n": ("complete", ""),
        "if x:": ("incomplete", "    "),
        "if x:  # why": ("incomplete", "    "),
        "if x:\n    pass": ("incomplete", "    "),
        "def f():\n    for x in y:": ("incomplete", "        "),
        "[1,": ("incomplete", ""),
        "'''text": ("incomplete", ""),
        "x = 1 + \\": ("incomplete", ""),
        "@decorator": ("incomplete", ""),
        "x = = 1": ("invalid", ""),
        "1)": ("invalid", ""),
    }
    answers = {code: ok(session.ask("is_complete", code=code)) for code in expected}
    assert {code: (got["status"], got["indent"]) for code, got in answers.items()} == expected


def test_a_query_waits_for_the_cell_before_it_and_leaves_no_trace(session):
    cell = session.start("fresh_name = 1\n7")
    assert completed(session, "fresh_|") == ["fresh_name"]
    ok(session.finish(cell))
    assert session.value("_") == "7"
    assert '"<cell 3>"' in session.run("1 / 0")["error"]["traceback"]
