"""What --focus, --ignore, --hide and --where take: PCRE2's expressions, Go's, and a function's own name."""

import pytest

NAMES = ["net/http.(*conn).serve", "net/http.(*conn).serve.func1", "[libc.so.6]", "operator||", "a-b.c", "a:b", "run"]


@pytest.fixture
def loaded(warehouse):
    warehouse.ingest("".join(f"{name} 1\n" for name in [*NAMES, "runs"]), "--label", "host=web-1.eu")
    return warehouse


@pytest.mark.parametrize("name", NAMES[:4])
def test_a_functions_name_is_that_function(loaded, name):
    assert set(loaded.top("--focus", name)) == {name}
    for flag in "--ignore", "--hide":
        assert set(loaded.top(flag, name)) == {*NAMES, "runs"} - {name}


@pytest.mark.parametrize(
    "pattern, expected",
    [
        ("run", ["run", "runs"]),
        (r"^a[\w-.]+$", ["a-b.c"]),
        (r"^a[\pL-:]+$", ["a:b"]),
        (r"^a[[:alpha:]-:]+$", ["a:b"]),
        ("a[:]b|^[:a-c:]+$", ["a:b"]),
        (r"^*runs\b?", ["runs"]),
        ("(?P<1st>ru)(?P<1st>ns)", ["runs"]),
        ("run(?!s)", ["run"]),
    ],
)
def test_an_expression_may_be_gos_or_pcre2s(loaded, pattern, expected):
    assert sorted(loaded.top("--focus", pattern)) == expected


def test_a_condition_may_be_gos_too(loaded):
    assert loaded.json("top", "--where", r"host=~[\w-.]+")["total"] == 8


@pytest.mark.parametrize("pattern", ["net/http.(*con).serve", r"[\w-.", "[z-a]"])
def test_what_is_neither_a_name_nor_an_expression_is_an_error(loaded, pattern):
    assert f"--focus '{pattern}' is no regular expression" in loaded.run("top", "--focus", pattern, status=2).err
