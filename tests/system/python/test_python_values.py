"""A Python cell's trailing value: its text, its other forms, and the names that keep it."""
import base64

import pytest

from harness import fails, ok

DEFINITIONS = """
import collections, dataclasses, decimal, enum, re, types
class Plain: pass
class Lines:
    def __repr__(self): return 'one\\ntwo'
class Pretty:
    def _repr_pretty_(self, p, cycle):
        with p.group(2, '<<', '>>'):
            for n in range(30):
                p.pretty(n * 1000)
                p.breakable()
class Listing(list): pass
Point = collections.namedtuple('Point', 'x y')
Colour = enum.Enum('Colour', 'red')
def function(a, b=1, *c): pass
cycle = [1]
cycle.append(cycle)
"""

VALUES = [
    "'text'", "1 / 3", "b'\\xff'", "(1,)", "set()", "frozenset('cab')", "{3, 1, 20, -4}",
    "{1, 'a'}", "list(range(40))", "list(range(1200))", "{n: str(n) * 30 for n in range(3)}",
    "[list(range(30)), {'k': ('x' * 40, 'y' * 40)}]", "int", "type(None)", "Plain", "len",
    "function", "lambda: 0", "[Lines(), Lines()]", "Pretty()", "Listing(range(40))", "cycle",
    "Point(1, 2)", "Colour.red", "Colour", "collections.Counter('aab')", "range(3)",
    "collections.defaultdict(list, a=[1])", "collections.deque(range(40))", "re.compile('a+')",
    "types.SimpleNamespace(a=1)", "ValueError('x', 2)", "decimal.Decimal('1.10')",
]


def test_values_are_printed_as_ipython_prints_them(session):
    pretty = pytest.importorskip("IPython.lib.pretty").pretty
    names = {"__name__": "__main__"}
    exec(DEFINITIONS, names)
    ok(session.run(DEFINITIONS))
    assert {code: session.value(code) for code in VALUES} == {
        code: pretty(eval(code, names)) for code in VALUES}


def test_only_a_trailing_expression_is_a_result(session):
    expected = {
        "x = 6\nx * 7": "42", "1\n2": "2", "x = 1; x": "1", "x  # a comment;": "1", "';'": "';'",
        "(x,\n 2)\n\n# the end": "(1, 2)", "  x = 2\n  x": "2", "x = 3\r\nx\r\n": "3",
        "": None, "# nothing": None, "None": None, "x = 1": None, "if x:\n    x": None,
        "x;": None, "x ;  # hidden": None, "'é';\n\n": None,
    }
    assert {code: session.value(code) for code in expected} == expected


def test_the_expression_is_evaluated_once(session):
    response = ok(session.run("print('once') or 5"))
    assert (response["stdout"], response["result"]) == ("once\n", "5")


def test_underscores_hold_the_last_three_results(session):
    for code in "1", "2", "3", "None", "4;", "x = 5":
        ok(session.run(code))
    assert session.value("_, __, ___") == "(3, 2, 1)"


def test_an_underscore_in_other_use_is_left_alone(session):
    ok(session.run("_ = 'mine'\n1"))
    assert session.value("_") == "'mine'"
    ok(session.run("del _\n2"))
    assert session.value("_") == "2"
    ok(session.run("import gettext\ngettext.install('app')\n3"))
    assert session.value("_('word')") == "'word'"


@pytest.mark.parametrize("drop", ["del _", "_ = None", "for _ in range(2): pass"])
def test_a_result_is_freed_when_its_underscore_lets_go(session, drop):
    ok(session.run("import weakref\nclass Big: pass\nbig = Big(); seen = weakref.ref(big)\nbig"))
    ok(session.run(f"del big\n{drop}"))
    assert ok(session.run("print(seen())"))["stdout"] == "None\n"


def test_underscore_survives_doctest(session):
    ok(session.run("import doctest\ndef one():\n    '>>> one()\\n1'\n    return 1"))
    assert session.value("tuple(doctest.testmod())") == "(0, 1)"
    assert session.value("_") == "(0, 1)"


def test_a_silent_cell_runs_but_has_no_result_and_no_number(session):
    ok(session.run("1"))
    response = ok(session.run("print('heard')\nx = 2\nx", silent=True))
    assert (response["stdout"], response["result"]) == ("heard\n", None)
    assert '"<cell 2>"' in session.run("1 / 0")["error"]["traceback"]
    assert session.value("_, x") == "(1, 2)"


def test_rich_forms_are_in_result_data(session):
    response = ok(session.run("""
class Rich:
    def __repr__(self): return 'plain'
    def _repr_html_(self): return '<b>é</b>'
    def _repr_png_(self): return b'\\x89PNG', {'width': 1}
    def _repr_json_(self): return {'n': [1, float('nan')]}
    def _repr_latex_(self): return None
    def _repr_mimebundle_(self, include=None, exclude=None): return {'text/x-own': 'own'}
Rich()"""))
    assert response["result"] == "plain"
    assert response["result_data"] == {
        "text/html": "<b>é</b>", "image/png": base64.b64encode(b"\x89PNG").decode(),
        "application/json": {"n": [1, None]}, "text/x-own": "own"}
    for code in "Rich", "[1]", "from unittest.mock import Mock\nMock()":
        response = ok(session.run(code))
        assert (response["result_data"], response["stderr"]) == (None, "")


def test_a_broken_rich_form_costs_only_itself(session):
    response = ok(session.run("""
class Half:
    def _repr_html_(self): raise KeyError('no html')
    def _repr_svg_(self): return 5
    def _repr_json_(self): return [object()]
    def _repr_markdown_(self): return '*fine*'
Half()"""))
    assert response["result_data"] == {"text/markdown": "*fine*"}
    for cause in "no html", "_repr_svg_ returned int", "application/json":
        assert cause in response["stderr"]


def test_a_broken_repr_is_the_cells_exception(session):
    code = "class Broken:\n    def __repr__(self):\n        raise KeyError('why')\nb = Broken()\nb"
    assert fails(session.run(code), "exception", "why")["error_lineno"] == 3
    assert session.value("type(b)") == "__main__.Broken"


def test_a_data_frame_has_its_table(session):
    pytest.importorskip("pandas")
    response = ok(session.run("import pandas\npandas.DataFrame({'a': [1, 2]})"))
    assert response["result"] == "   a\n0  1\n1  2"
    assert "<table" in response["result_data"]["text/html"]
