"""Which lines allocate what another line keeps."""

from leaklab.analysis import origins
from leaklab.analysis.source import Code
from leaklab.model.site import Site

CODE = Code(
    {
        "train.py": """def step(path):
    image = None
    raw = read(path)
    database.insert(raw)
    other = compute()
    with tape:
        image = decode(
            raw)
    image.load()
    kept.append(image)
    image = later()
"""
    }
)


def test_a_kept_value_leads_back_through_the_assignments_that_made_it():
    assert {site.line for site in origins.of_values_on(Site("train.py", 10), CODE)} == {3, 7, 8, 9, 10}


def test_a_with_statement_has_the_lines_of_its_block():
    assert {site.line for site in origins.block_under(Site("train.py", 6), CODE)} == {6, 7, 8}
