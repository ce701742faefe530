import ast
import re
import runpy
from pathlib import Path

import pytest

from lidar_sim_ros.options import ALL_SETTINGS, ForeignSettings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_parameter_page_is_current():
    script = runpy.run_path(str(ROOT / "docs/make_parameters.py"))
    assert script["PAGE"].read_text() == script["page"](), "run docs/make_parameters.py"


def test_the_launch_files_pass_the_settings_on():
    def passed(name):
        tree = ast.parse((ROOT / f"launch/{name}.launch.py").read_text())
        (value,) = (n.value for n in tree.body if isinstance(n, ast.Assign) and n.targets[0].id == "SETTINGS")
        return set(value.func.value.value.split())

    assert passed("sim") | passed("augment") == {
        "config",
        *(name for kind in ALL_SETTINGS for name in kind.model_fields),
    }
    assert passed("augment") - passed("sim") == set(ForeignSettings.model_fields)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readmes_python_runs():
    (code,) = re.findall(r"```python\n(.*?)```", PAGES[0].read_text(), re.DOTALL)
    names = {}
    exec(code, names)
    assert len(names["scan"].points()) > 10_000
