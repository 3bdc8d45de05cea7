"""Reports and notebook output. The browser tests need Chromium, which `.ci/chromium` installs."""

import os
import shutil

import pytest
from click.testing import CliRunner
from support import compile_model

import srlc
from srlc.cli import app

HOSTILE = ["<script>document.title='run'</script>", '"><img src=x.png>', "$\\frac{$ & </table>"]
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


def psl_result():
    data = {
        "Hint": [(HOSTILE[0], 0.9), (HOSTILE[1], 0.2), (HOSTILE[2], 0.7)],
        "T_targets": [(name,) for name in HOSTILE],
        "T_truth": list(zip(HOSTILE, (0, 1, 1), strict=True)),
    }
    return compile_model("2: Hint(X) -> T(X) ^2\n1: !T(X) ^2\nT(+X) <= 1 .", data)[0].infer()


def rlr_result():
    people = [f"{HOSTILE[number % 3]}{number}" for number in range(40)]
    data = {
        "job": [(person, HOSTILE[2 * (number % 2)]) for number, person in enumerate(people)],
        "rich": [(person, number % 2) for number, person in enumerate(people[:30])],
        "rich_truth": [(person, number % 3 // 2) for number, person in enumerate(people[30:])],
    }
    types = "predicate rich(user)\npredicate job(user, kind)\n"
    model = srlc.parse(types + "target rich(u)\njob(u) = '$\\\\frac{$ & </table>': w1\njob(u, j): w2[j]", "rlr")
    return model.compile(data).learn(structure=True).compile(data).infer()


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM and not os.environ.get("SRLC_TEST_CHROMIUM"):
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.mark.parametrize(
    "make, sections, charts",
    [
        (psl_result, ["Rules", "Most violated ground rules", "Worst mistakes in T"], ["Convergence", "Values of T"]),
        (rlr_result, ["Formulas", "Structure search", "Worst mistakes in rich"], ["Largest weights of rich(u)"]),
    ],
)
def test_a_report_works_offline_and_shows_constants_as_text(browser, tmp_path, make, sections, charts):
    make().report(path := tmp_path / "report.html")
    page, requests, complaints = browser.new_page(offline=True), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.goto(path.as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    assert complaints == []
    assert set(sections) <= set(page.locator("h2").all_inner_texts())
    drawn = dict(page.evaluate("[...document.images].map(image => [image.alt, image.naturalWidth])"))
    assert {*charts, "ROC", "Precision-recall", "Calibration"} <= drawn.keys()
    assert all(drawn.values())
    assert page.locator("script").count() == 0
    assert "<script>document.title=" in page.inner_text("body")
    assert HOSTILE[1] in page.inner_text("body")
    second = page.locator("details").nth(1)
    assert not second.locator("table").is_visible()
    second.locator("summary").click()
    assert second.locator("table").is_visible()


def test_the_command_line_writes_a_report_or_nothing(tmp_path):
    model = srlc.copy_example("poster", tmp_path / "poster")
    command = ["report", str(model), "--data", str(model.parent / "data"), "--output"]
    assert CliRunner().invoke(app, [*command, str(tmp_path / "report.txt")]).exit_code == 2
    assert CliRunner().invoke(app, [*command, str(tmp_path / "report.html")]).exit_code == 0
    assert [path.name for path in tmp_path.glob("report*")] == ["report.html"]
    assert "likes(u, m) &amp; action(m)" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_notebooks_get_tables_and_plain_text():
    result = psl_result()
    explanation = result.explain(("T", HOSTILE[0]))
    for shown in (result.program.model, result.program, result, result.program.evaluate(), explanation):
        assert "<table>" in shown._repr_html_()
        assert "<script>" not in shown._repr_html_()
        assert repr(shown) == str(shown)
    assert "&lt;script&gt;" in explanation._repr_html_()
