"""The HTML form of R's data frames and matrices."""
import contextlib
import html
import re
import shutil

import pytest

from harness import fails, ok
from jupyter_frontend import Frontend

pytestmark = pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")


@pytest.fixture
def r(client):
    return client.open(kernel="r")


def table(r, code):
    """The caption, and then each row's cells."""
    response = ok(r.run(code))
    assert response["stderr"] == ""
    page = response["result_data"]["text/html"]
    rows = [[html.unescape(cell) for cell in re.findall(r"<t[dh][^>]*>([^<]*)</t[dh]>", row)]
            for row in re.findall(r"<tr>(.*?)</tr>", page, re.S)]
    return [html.unescape(re.search(r"<caption>([^<]*)</caption>", page)[1]), *rows]


def test_a_data_frame_has_a_table_beside_its_text(r):
    assert table(r, """d <- data.frame(n = c(1.5, NA), s = c('é', NA), f = factor(c('a', 'bb')),
                                       day = as.Date('2020-01-02'), row.names = c('x', 'y'))
                       d$l <- list(1:2, sum); d$m <- diag(2); d""") == [
        "A data.frame: 2 × 6", ["", "n", "s", "f", "day", "l", "m"],
        ["", "<dbl>", "<chr>", "<fct>", "<date>", "<list>", "<matrix>"],
        ["x", "1.5", "é", "a", "2020-01-02", "1, 2", "<matrix>"],
        ["y", "NA", "NA", "bb", "2020-01-02", "<function>", "<matrix>"]]
    assert r.value("d <- data.frame(a = 1:2); d") == "  a\n1 1\n2 2"
    assert r.value("identical(.Last.value, d)") == "[1] TRUE"


def test_a_matrix_has_a_table(r):
    assert table(r, "matrix(1:4, 2, dimnames = list(NULL, c('a', 'b')))") == [
        "A matrix: 2 × 2", ["", "a", "b"], ["1", "1", "3"], ["2", "2", "4"]]


def test_text_stays_text(r):
    text = '<script>"&amp;\n'
    assert table(r, f"""s <- '{text}'; d <- data.frame(s, row.names = s); names(d) <- s
                        class(d[[1]]) <- c(s, 'character')
                        class(d) <- c(s, 'data.frame'); d""") == [
        f"A {text}: 1 × 1", ["", text], ["", f"<{text}>"], [text, text]]
    assert table(r, r"matrix(c('\xff', strrep('é', 201)))")[2:] == [
        ["1", "<ff>"], ["2", "é" * 200 + "..."]]


def test_a_large_table_shows_its_ends(r):
    caption, heading, *rows = table(r, "options(max.print = 1); m <- matrix(1:1e6, 2000); m")
    assert (caption, len(rows), {len(row) for row in rows}) == ("A matrix: 2000 × 500", 61, {22})
    assert heading[10:13] == ["10", "⋯", "491"] and rows[-1][-1] == "1000000"
    assert [row[0] for row in rows[29:32]] == ["30", "⋮", "1971"]
    assert table(r, "options(repr.matrix.max.rows = 1, repr.matrix.max.cols = 2); m")[1:] == [
        ["", "1", "⋯", "500"], ["1", "1", "⋯", "998001"], ["⋮", "⋮", "⋯", "⋮"]]
    assert len(table(r, "options(repr.matrix.max.rows = Inf); m")) == 2 + 1001


@pytest.mark.parametrize("code", [
    "1:3", "data.frame()", "invisible(cars)", "cars; 1", "table(1:2, 1:2)",
    "anova(lm(dist ~ speed, cars))",
    "print.data.frame <- function(x, ...) invisible(x); cars",
    "print.data.frame <- function(x, ...) cat('a'); format.own <- function(...) stop('no')\n"
    "`[.own` <- function(x, i) x; list2DF(list(a = structure(1, class = 'own')))"])
def test_other_values_have_no_table(r, code):
    response = ok(r.run(code))
    assert (response["result_data"], response["stderr"]) == (None, "")


def test_a_slow_format_method_is_interrupted(r):
    fails(r.run("""print.data.frame <- function(x, ...) cat('a'); kept <- 1
                   format.own <- function(...) repeat {}; `[.own` <- function(x, i) x
                   list2DF(list(a = structure(1, class = 'own')))""", timeout=1), "timeout")
    assert r.value("kept") == "[1] 1"


def test_jupyter_gets_the_table(lab):
    with contextlib.closing(Frontend(lab, "cellar-r")) as kernel:
        [result] = kernel.run("head(cars, 1)").all("execute_result")
    assert result["data"]["text/plain"] == "  speed dist\n1     4    2"
    assert "<td>4</td><td>2</td>" in result["data"]["text/html"]
