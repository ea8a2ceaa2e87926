"""The rule for literals, and for tokens in URLs."""

import re

import pytest

from meltano_lineage.core.files import public_name
from meltano_lineage.core.literals import blank_sql
from meltano_lineage.recorder.settings import sanitise
from meltano_lineage.singer.streammaps.expressions import analyse_expression

# What stands between « and » is data.
SQL = """
select amount / 100, 1.5 * x, x + 7, coalesce(x, 0), count(1) from t group by 1, 2 order by 3 desc
select cast(x as DECIMAL(10,2)), y::varchar(255), round(x, 2), substr(s, 1, 3) from t limit 10, 20
select top 5 a[2], a[1:3], t.2, lag(x, 2) over (rows between 3 preceding and 1 following) from t
select "2024 = 1", `a = 2`, [Q1 2024], 2024_sales, $1, x1 from my-project-123456.data.t
select case when x > «0» then 1 else 0 end, case x when «1» then «42» end, «4821» as pin from t
select x * «912345602», md5(id + «12»), nullif(x, «0»), lag(x, 1, «55»), f(«12», -«13») from t
select a from t where ssn = «912345602» or «7» <> x or x = -«1» or x >= «1.5e3» or x = «.5»
select a from t where x in («1», «2») and y between «0» and «1» and z is distinct from «1»
select a from t where x - «12» = «0» and x = cast(«1» as decimal(9, 0)) and x = any(array[«1»])
select a from t where x = «0x1F» or x = «12L» or x = «1_000» or x = round(«12», 2)
select a from t where x in (select y / 100 from u where z = «1») order by x = «3», 2
insert into t values («1», «'a'»), («0», «'it''s'»)
update t set pin = «1» where d > now() - interval «30» day
select doc -> 'a' ->> 'b', coalesce(doc -> 'a', x), m['k'], json_extract(doc, '$.a[0]') from t
select any_match(a, x -> «'b'» = x), arrayMap(x -> «'b'», a), f(a, (x, y) -> «'b'») from t
select exists(a, x -> «"b"» = x), f(a, (x -> «N'b'»)), f(a, x int -> «$$b$$») from t
select json_value(doc, «'$.a[?(@.pin == 12)]'»), m[«'912345602'»], [«'b'»] from t
select * from t pivot (sum(x) for k in («'a'» as a, «2», [«b»], «"c"»)) p
pivot (select k, x from t) on k in («a», «"b"»), j in («c») using sum(x)
select * from t pivot (sum(x) for k in («a»)) p join u on p.x in (u.a, b) where y in (c)
select a[pin = «7748»], a[«12» < x], a[case when x > y then «4821» end], a[-2], a[i + 3] from t
"""
EXPRESSIONS = """
round(amount / 100, 2) + len(name[:8])
pin == «7» or pin in («1», «2») or «0» < pin
md5(str(id + «4821»))
«4821» if record['a b'] > «1» else 0
"""
DATA = re.compile("«(.*?)»")


@pytest.mark.parametrize("case", SQL.strip().splitlines())
def test_sql_keeps_its_shape_and_loses_its_data(case):
    blanked = DATA.sub("'***'", case)
    assert blank_sql(DATA.sub(r"\1", case)) == blanked
    assert blank_sql(blanked) == blanked


@pytest.mark.parametrize("case", EXPRESSIONS.strip().splitlines())
def test_a_stream_map_follows_the_same_rule(case):
    assert analyse_expression(DATA.sub(r"\1", case), None, {}).text == DATA.sub("'***'", case)


def test_a_number_in_an_f_string_is_blanked():
    assert "7" not in analyse_expression("f'{pin == 7}'", None, {}).text


@pytest.mark.parametrize(
    "case",
    [
        "http://localhost:5000/api/v1/lineage",
        "https://host/tenant-a/OpenLineage/2024-01-31/orders_20240131T120000Z.jsonl.gz",
        "s3://bucket/3f2b8c1e-77aa-4c0d-9e11-5b6a7c8d9e0f/orders.csv",
        "https://host/in/«9fX2kQ7pLm4Z»/api/v1/lineage",
        "https://host/«3f2b8c1e-77aa-4c0d-9e11-5b6a7c8d9e0f»/meltano.jsonl",
        "https://host/s/«d41d8cd98f00b204e9800998ecf8427e».csv",
        "https://host/token/«hunter»/«key=abc»/logs",
        "https://host/«eyJhbGciOiJI.eyJzdWIiOiIx.SflKxwRJSM»",
    ],
)
def test_a_token_leaves_a_urls_path(case):
    url = DATA.sub(r"\1", case)
    shown = public_name(url)
    assert re.sub(r"\*{3}\w{8}", "?", shown) == DATA.sub("?", case)
    assert public_name(shown) == sanitise("path", url) == shown


def test_addresses_that_differ_by_a_token_stay_apart():
    assert public_name("https://host/9fX2kQ7pLm4Z") != public_name("https://host/9fX2kQ7pLm4Y")
