"""Run this file as a script to bring the tables of docs/factors.md up to date."""

from pathlib import Path

from lsm_cloud.factors.catalogue import CATALOGUE, ENTRIES, SETS, find
from lsm_cloud.terrain.formulas import FORMULAS

PAGE = Path(__file__).parents[2] / "docs" / "factors.md"
MARK = "<!-- The rest is generated: python tests/factors/test_catalogue.py -->\n"


def current_page():
    def code(names):
        return ", ".join(f"`{name}`" for name in names)

    lines = ["", "## Sets", "", "| Set | Factors |", "|---|---|"]
    lines += [f"| `{name}` | {code(members)} |" for name, members in SETS.items()]
    lines += ["", "## Catalogue", ""]
    lines += ["| Name | Unit | Kind | Radius | Definition | Needs | Source |", "|---" * 7 + "|"]
    for entry in CATALOGUE.values():
        cells = [f"`{entry.name}`", entry.units, entry.kind, str(entry.radius or "")]
        cells += [f"{entry.long_name}. {entry.definition}", code(entry.needs), entry.source]
        lines.append("| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |")
    lines += ["", "## Classes", "", "| Factor | Codes |", "|---|---|"]
    for entry in CATALOGUE.values():
        if entry.classes:
            codes = "; ".join(f"{number}: {name}" for number, name in entry.classes.items())
            lines.append(f"| `{entry.name}` | {codes} |")
    return PAGE.read_text("utf-8").partition(MARK)[0] + MARK + "\n".join(lines) + "\n"


def test_the_manual_lists_the_catalogue_as_it_is():
    assert PAGE.read_text("utf-8") == current_page(), __doc__


def test_no_two_entries_share_a_name_and_each_name_finds_its_own():
    for entry in ENTRIES:
        assert find(entry.name).entry is entry


def test_entries_need_only_what_exists_and_categories_name_their_classes():
    for entry in CATALOGUE.values():
        assert set(entry.needs) <= {*CATALOGUE, "drainage", "bedding"}
        assert bool(entry.classes) == (entry.kind == "categorical")


def test_every_entry_that_needs_only_heights_has_a_formula():
    assert {name for name, entry in CATALOGUE.items() if not entry.needs} == set(FORMULAS)


if __name__ == "__main__":
    PAGE.write_text(current_page(), "utf-8")
