import pytest

SKIPS = "import pytest\n{mark}\ndef test(): pytest.{how}('absent')"


@pytest.mark.parametrize(
    ("source", "outcome"),
    [
        (SKIPS.format(mark="", how="skip"), "failed"),
        (SKIPS.format(mark="@pytest.mark.skip", how="fail"), "errors"),
        ("import pytest\npytest.importorskip('no_such_module')", "errors"),
        (SKIPS.format(mark="@pytest.mark.may_skip", how="skip"), "skipped"),
        (SKIPS.format(mark="", how="xfail"), "xfailed"),
    ],
)
def test_only_expected_skips_pass(pytester, source, outcome):
    pytester.makepyfile(source)
    result = pytester.runpytest("-p", "tests.no_skips", "--no-skips")
    result.assert_outcomes(**{outcome: 1})
