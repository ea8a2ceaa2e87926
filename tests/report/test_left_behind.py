import pytest

from meltano_lineage.graph import Graph
from tests.support.loads import Loads

pytestmark = pytest.mark.browser


def test_the_page_marks_what_is_left_behind_and_drops_its_failures(open_graph, tmp_path):
    loads = Loads.create(tmp_path / "shop")
    loads.run()
    loads.run(success=False)
    loads.run(without=["ssn"], deselected=["orders"])
    reader = open_graph(Graph.from_events(loads.events()))

    assert reader.attributes(".head:has(.left)") == ["dw.raw.orders"]
    assert reader.texts("#panel .failure") == []
    reader.select("shop.public.customers.ssn")
    assert reader.attributes(".row.lit:has(.left)") == ["dw.raw.customers.ssn"]
    assert reader.texts("#stops p") == []
