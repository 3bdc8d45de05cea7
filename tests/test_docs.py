"""The examples in the README and docs/ run, each page in a folder of its own and from top to bottom.

`python` blocks share a namespace, `psl` and `rlr` blocks must check, and `$ srlc` lines of `console` blocks must
succeed. A block that names a file, as in ```psl title="trust.psl", is saved under that name for the later ones.
"""

import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner
from support import write_files

import srlc
from srlc.cli import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.filterwarnings("ignore::srlc.SrlcWarning")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_lead_somewhere(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, namespace = page.read_text(encoding="utf-8"), {}
    for language, title, code in re.findall(r'(?ms)^```(\w*)(?: title="(.*?)")?\n(.*?)^```', text):
        if title:
            write_files(tmp_path, {title: code})
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
        elif language in ("psl", "rlr"):
            srlc.parse(code, language)
        elif language == "console":
            for command in re.findall(r"(?m)^\$ srlc (.*)", code):
                outcome = CliRunner().invoke(app, shlex.split(command, comments=True), catch_exceptions=False)
                assert outcome.exit_code == 0, f"srlc {command}\n{outcome.output}"
    prose = re.sub(r"(?ms)^```.*?^```|`[^`\n]*`", "", text)
    for link in re.findall(r"\]\((?!http|#)([^)#]+)", prose):
        assert (page.parent / link).exists(), link
