"""Model-labelled cases, one a construct, and those in PostgreSQL's dialect run on PostgreSQL.

A case is its SQL, then `=>` and the output's columns in order. `x=a.x+b.y` gives the value sources
of x, and `~a.k` a column that only steers it. `!` stands for at least one gap.
"""

import pytest

from meltano_lineage.core.kinds import DIRECT_KINDS
from tests.support.analyser import analyse

TABLES = {"a": ["k", "x", "y"], "b": ["k", "z"], "t": ["k", "v", "w"], "j": ["k", "doc", "tags"]}
POSTGRES_TABLES = """
create table a (k int, x int, y int); create table b (k int, z int);
create table t (k int primary key, v int, w int); create table j (k int, doc jsonb, tags text[])
"""

CASES = {
    "postgres": """
select * from a join b using (k) => k=a.k x=a.x y=a.y z=b.z
select k from a right join b using (k) => k=b.k
select * from a natural full join b => k=a.k+b.k x=a.x y=a.y z=b.z
select b.*, v from a join b using (k) join t using (k) => k=b.k z=b.z v=t.v
select x, z from (a join b on a.k = b.k) => x=a.x z=b.z
select q.z from (a join b using (k)) q => z=b.z
select * from a q(p, r) => p=a.k r=a.x y=a.y
with c(p, q) as (select x, y from a) select q, p from c => q=a.y p=a.x
with a as (select z as x from b) select x from a => x=b.z
with a as (select y as x from a) select x from a => x=a.y
with recursive r(p, q) as (select x, y from a union select q, p from r) select p from r
  => p=a.x+a.y
select (select max(z) from b where b.k = a.k) from a => max=b.z+~a.k+~b.k
select (select z + x from b limit 1) s from a => s=a.x+b.z
select exists (select * from b where z = x) from a => exists=~a.x+~b.z
select x in (select z from b) as hit from a => hit=a.x+b.z
select array(select z from b) => array=b.z
select l.* from a, lateral (select x + z as s from b) l => s=a.x+b.z
select x from a except select z from b => x=a.x
select x from a intersect select z from b => x=a.x+b.z
(select x from a order by y limit 1) union all (select z from b) order by 1 => x=a.x+b.z
select distinct on (k) x from a order by k, y => x=a.x
select * from (values (1, 'a'), (2, 'b')) v(n) => n= column2=
select v.* from a, lateral (values (x), (y)) v(n) => n=a.x+a.y
select u.* from j, unnest(tags) with ordinality u(tag, n) => tag=j.tags n=j.tags
select u.* from j, unnest(tags) with ordinality u => u=j.tags ordinality=j.tags
select u.* from j, a, unnest(tags, array[x]) u(p, q) => p=j.tags q=a.x
select tag, unnest(tags) from j, unnest(tags) tag => tag=j.tags unnest=j.tags
select e.* from j, jsonb_each(doc) e => key=j.doc value=j.doc
select e ->> 'a' as m from j, jsonb_array_elements(doc) e => m=j.doc
select e from j, jsonb_array_elements(doc -> 'a' -> 'b') e => e=j.doc
select jsonb_typeof(doc -> 'a') p, coalesce(doc -> k, '1') q from j => p=j.doc q=j.doc+j.k
select jsonb_agg(doc -> 'a' order by k) p, jsonb_agg((doc) -> 0) q from j => p=j.doc+~j.k q=j.doc
select r.* from j, jsonb_to_recordset(doc) r(p int, q text) => p=j.doc q=j.doc
select r.* from a, rows from (unnest(array[x]), generate_series(1, y)) r(p, q) => p=a.x q=a.y
select g from a, generate_series(1, x) g => g=a.x
select * from generate_series(1, 3) => generate_series=
select to_jsonb(q) from b q => to_jsonb=b.k+b.z
select (q).z, (q).* from b q => z=b.z k=b.k z_1=b.z
select sum(x) over w from a window w as (partition by k order by y) => sum=a.x+~a.k+~a.y
select rank() over (w order by y) from a window w as (partition by k) => rank=~a.k+~a.y
select array_agg(x order by y), count(*) filter (where k > 0) from a
  => array_agg=a.x+~a.y count=~a.k
select string_agg(x::text, ',' order by y) from a => string_agg=a.x+~a.y
select percentile_cont(0.5) within group (order by x) from a => percentile_cont=a.x
select mode() within group (order by x) from a => mode=a.x
select case k when 1 then x end, case when x > 0 then x else y end from a
  => case=a.x+~a.k y=a.x+a.y
select x::text, x + 1, coalesce(y, 0), now(), current_date, current_user from a
  => x=a.x ?column?=a.x coalesce=a.y now= current_date= current_user=
select substr(tags[1], 2), extract(year from now()), trim(tags[2]), doc -> 'a' from j
  => substr=j.tags extract= btrim=j.tags ?column?=j.doc
select y as x, x as y from a => x=a.y y=a.x
select k, sum(x) s from a group by rollup (k) having sum(y) > 0 => k=a.k s=a.x
table b => k=b.k z=b.z
select x as p into o from a => p=a.x
create table o (p, q) as select x, y, k from a => p=a.x q=a.y k=a.k
create materialized view o (p) as (select x from a) with data => p=a.x
create unlogged table o as table b => k=b.k z=b.z
create table o (like b, n int, primary key (k)) => k= z= n=
insert into t (w, k) select x, y from a => k=a.y v= w=a.x
insert into t (select * from b) => k=b.k v=b.z w=
insert into t values (1, (select max(z) from b), default) => k= v=b.z w=
with c as (select x from a) insert into t (k) select * from c => k=a.x v= w=
insert into t (k, v) select k, x from a on conflict (k) do update set w = excluded.v + t.w
  => k=a.k v=a.x w=a.x+t.w
update t set v = x from a where a.k = t.k => k= v=a.x w=
update t q set v = x + z from a join b using (k) where a.k = q.k => k= v=a.x+b.z w=
update t set (v, w) = (select x, y from a where a.k = t.k)
  => k= v=a.x+~a.k+~t.k w=a.y+~a.k+~t.k
merge into t using b on t.k = b.k when not matched then insert values (k, z) => k=b.k v=b.z w=
with gone as (delete from b returning *) insert into t select * from gone => k=b.k v=b.z w=
create temp table s as select x as p from a; insert into s select z from b; select p from s
  => p=a.x+b.z
create temp table s (p int, q int); update s set q = x from a; select * from s => p= q=a.x
create table s as select x from a; alter table s rename x to p; select * from s => p=s.p
create table s (p int); alter table s add q int, drop column p; select * from s => q=s.q
create temp table a as select z from b; drop table a; select * from a => k=a.k x=a.x y=a.y
""",
    "postgresql": """
select p from (select * from u) s => p=u.p
select *, p as q from u => q=u.p !
select p, u.q from u, u2 => p= q=u.q !
select x, p from a, u => x=a.x p=u.p
select nope, x from a => nope= x=a.x !
select k from a, b => k= !
select other.p from u => p= !
select x from a union all select * from u => x=a.x !
select p from (select * from u union all select * from u2) s => p=u.p !
select p from u q(p) => p= !
select p from (select * from u join u2 using (k)) s => p= !
select k from u join u2 using (k) => k=u.k
select status from status => status=status.status
select level from u => level=u.level
select p from u where q > (select max(q) from u2) => p=u.p
select (select sum(p * q) from u where u.k = u2.k) s from u2 => s=~u.k+~u2.k !
select (select sum(p * q) from u) s from u2 => s=u.p+u.q
select (select p from u where u.k = u2.k) s from u2 => s=u.p+~u.k+~u2.k
select (select p * q from u where u.k = a.k) s from a => s=u.p+u.q+~a.k+~u.k
select p from u where q > (select max(q) from u2 where q < 9) => p=u.p
select user p, "user" q from u => p= q=u.user
select r.p from a, f(x) r => p=a.x
insert into u (p, q) select x, y from a => p=a.x q=a.y
insert into u select x from a => !
create temp table s as select from from; select p from s => p= !
insert into t select * from u => k= v= w= !
""",
    "duckdb": """
select * exclude (k) replace (x + y as x) rename (y as q) from a => x=a.x+a.y q=a.y
select * exclude (b.k) from a, b => k=a.k x=a.x y=a.y z=b.z
select * from a join (select z, k from b) using (k) => k=a.k x=a.x y=a.y z=b.z
select columns('x|y') from a => x=a.x y=a.y
select max(columns(* exclude (k))) from a => x=a.x y=a.y
select columns('(x)') + k as "n_\\1" from a => n_x=a.k+a.x
select columns(c -> c like 'x%') from a => x=a.x
select * like 'x%' from a => x=a.x
from b => k=b.k z=b.z
select X as Big, big + Y as s, #1 as f from A => Big=a.x s=a.x+a.y f=a.k
select doc.p.q, j.doc.r, {'m': k} as s from j => q=j.doc r=j.doc s=j.k
select list_transform(tags, k -> k || doc) l, [k for k in tags] m from j => l=j.doc+j.tags m=j.tags
select json_array_length(doc -> '$.a') n, list_transform(doc -> 'b', e -> 1) l from j
  => n=j.doc l=j.doc
select s.p from (select arg_max({'p': x, 'q': y}, k) s from a) => p=a.x
select list_transform(p, e -> json_keys(e -> 'a')) l from u => l=u.p
select doc.lower() as l from j => l=j.doc
select * from a semi join b using (k) => k=a.k x=a.x y=a.y
select z from a asof join b on a.k >= b.k => z=b.z
select x from a union all by name select z from b => x=a.x z=b.z
select k, arg_max(x, y) m from a group by all => k=a.k m=a.x+~a.y
pivot a on x in (1, 2) using sum(y) => k=a.k !
pivot a on x using sum(y) group by k => k=a.k !
unpivot a on x, y into name n value v => k=a.k n= v=a.x+a.y
unpivot a on columns(* exclude (k)) => k=a.k name= value=a.x+a.y
select u.tag from j, unnest(tags) u(tag) => tag=j.tags
select p from read_csv('f.csv') => p= !
select p from 'f.csv' => p= !
insert into t by name select x as w, k from a => k=a.k v= w=a.x
insert or replace into t select * from a => k=a.k v=a.x w=a.y
merge into t using (select k, x as w from a) s using (k) when not matched then insert by name
  => k=a.k v= w=a.x
select s.p as p, s.q as q from (select {'p': x, 'q': y} as s from a) => p=a.x q=a.y
""",
    "snowflake": """
select f.value:a.b::string v, f.seq from j, lateral flatten(input => doc:items) f => V=J.DOC SEQ=
select value from j, table(flatten(tags)) => VALUE=J.TAGS
select g.value from j, lateral flatten(doc) f, lateral flatten(f.value) g => VALUE=J.DOC
select s.value from j, lateral split_to_table(doc, ',') s => VALUE=J.DOC
select value, p from u, lateral flatten(q) => VALUE=U.Q P=U.P
select x + 1 as x, x as p from a => X=A.X P=A.X
select p * 2 as d, d + q as e from u => D=U.P E=U.P+U.Q
select p as q, q as r, q::int as s from u => Q=U.P R= S= !
select trim(q) as q, q as r from u => Q=U.Q R=U.Q
select x as q, q as r from a => Q=A.X R=A.X
select level l from u start with p = 1 connect by prior p = q => L=
select o:p::int p from (select object_construct('p', x, 'q', y) o from a) => P=A.X
select * exclude k rename x as p from a => P=A.X Y=A.Y
select b.* rename (k as p) from a join b using (k) => P=B.K Z=B.Z
select * ilike '%x%' from a => X=A.X
select $2 as p from a => P=A.X
select x from identifier('a') => X=A.X
select iff(k > 0, x, null) i, decode(k, 1, x, y) d, nvl2(k, x, 0) n from a
  => I=A.X+~A.K D=A.X+A.Y+~A.K N=A.X+~A.K
select listagg(x, ',') within group (order by y) l from a => L=A.X+~A.Y
select dateadd(day, x, y) d, timestampdiff(hour, x, k) e, last_day(x, month) f from a
  => D=A.X+A.Y E=A.K+A.X F=A.X
select object_construct(*) o, hash(b.*) h from b => O=B.K+B.Z H=B.K+B.Z
select * from a pivot (sum(y) for x in ('p', 'q' as q)) => K=A.K Q=A.Y+~A.X !
select * from a pivot (sum(y) for x in (1, 2)) p (i, m, n) => I=A.K M=A.Y+~A.X N=A.Y+~A.X
select * from a unpivot (v for n in (x, y)) => K=A.K N= V=A.X+A.Y
with r as (select x from a union all select z from r, b) select * from r => X=A.X+B.Z
select x, level l from a start with k = 1 connect by prior k = y => X=A.X L=
select column1 from values (1), (2) => COLUMN1=
select seq4() n from table(generator(rowcount => 3)) => N=
create or replace transient table o copy grants as (select x from a) => X=A.X
create or replace dynamic table o target_lag = '1 minute' warehouse = w as select x from a => X=A.X
create table o clone b => K=B.K Z=B.Z
insert overwrite into t select * from a => K=A.K V=A.X W=A.Y
insert all into b into t (v) values (y) select x, y from a => K= V=A.Y W=
""",
    "bigquery": """
select * except (k) replace (y as x) from a => x=a.y y=a.y
select i.p, o from j, unnest(tags) i with offset o => p=j.tags o=j.tags
select p from j, unnest(tags) => p=j.tags
select i from j, j.tags i => i=j.tags
select n from j left join unnest(tags) i, unnest(i.more) n => n=j.tags
select (select value.s from unnest(tags) where key = 'a') v from j => v=j.tags
select (select value from unnest(params) where key = 'a') v from u => v=u.params !
select array(select as struct x, y) s from a => s=a.x+a.y
select doc.* from j => !
select r.* from (select array_agg(q limit 1)[offset(0)] r from b q group by k) => k=b.k z=b.z
select array_agg(q limit 1)[offset(0)].x from a q => x=a.x
select r.x from (select any_value(q having max y) r from a q) => x=a.x
select r.x from (select lag(q) over (order by k) r from a q) => x=a.x
select r.p from (select if(k > 0, struct(x as p, y as q), null) r from a) => p=a.x
select r.x from (select coalesce(q, struct(1 as k, z as x, 2 as y)) r from a q, b) => x=a.x+b.z
select (select max(price) from unnest(items) i) m from u => m=u.items
select _table_suffix s from u => s=
select as value struct(x as p, y as q) from a => p=a.x q=a.y
select e.y from unnest(array(select as struct x, y from a)) e => y=a.y
select x + 1, y + 1 from a => f0_=a.x f1_=a.y
select date_diff(x, y, day) d, date_trunc(x, week(monday)) w, safe.ln(k) l from a
  => d=a.x+a.y w=a.x l=a.k
select array_agg(x ignore nulls order by y limit 1)[offset(0)] f from a => f=a.x+~a.y
select * from a pivot (sum(y) s for x in ('p', 'q')) => k=a.k !
select k, s_p, s_q from a pivot (sum(y) s for x in ('p', 'q')) => k=a.k s_p=a.y+~a.x s_q=a.y+~a.x
select * from a unpivot (v for n in (x, y)) => k=a.k v=a.x+a.y n=
select x, k from a inner union all by name select z, k from b => k=a.k+b.k
select s.p from (select struct(x as p, y as q) s from a) => p=a.x
select s.* from (select struct(x as p, y as q) s from a) => p=a.x q=a.y
select e.n, v from a, unnest([struct('x' as n, x as v), struct('y', y)]) e => n= v=a.x+a.y
select p from `my-project.d.Events_*` where _table_suffix > '1' => p=my-project.d.Events_*.p
create table o partition by x cluster by y options (description = 'd') as select x, y from a
  => x=a.x y=a.y
declare n int64 default 1; select p + n as q from u => q=u.p
merge t using a on false when not matched then insert row => k=a.k v=a.x w=a.y
begin insert t (k) select x from a; end => k=a.x v= w=
""",
    "redshift": """
select "X" as "Big", big + y as s from A => big=a.x s=a.x+a.y
select o.p, i from j q, q.doc o at i => p=j.doc i=j.doc
select o from j q, q.doc.items o => o=j.doc
select n, v from j q, unpivot q.doc as v at n => n=j.doc v=j.doc
select top 3 listagg(x) within group (order by y) from a => listagg=a.x+~a.y
create table o distkey (x) sortkey (x) as select x from a => x=a.x
create view o as select x from a with no schema binding => x=a.x
create table #s as select x from a; select * from #s => x=a.x
merge into t using a on t.k = a.k remove duplicates => k=a.k v=a.x w=a.y
""",
    "mysql": """
select `X`, if(k, y, 0) i, group_concat(x order by y) g from a => x=a.x i=a.y+~a.k g=a.x+~a.y
select q.p from j, json_table(doc, '$[*]' columns (p int path '$.p')) q => p=j.doc
insert into t (k, v) select k, x from a on duplicate key update w = values(v) + y
  => k=a.k v=a.x w=a.x+a.y
insert into t set v = (select max(x) from a) => k= v=a.x w=
replace into t select * from a => k=a.k v=a.x w=a.y
update t join a on a.k = t.k set v = x => k= v=a.x w=
update a join t q on a.k = q.k set q.v = a.x => k= v=a.x w=
update t, a set t.v = a.x where a.k = t.k => k= v=a.x w=
create table o (n int, x int) select y, x from a => n= y=a.y x=a.x
delete t from t join a on a.k = t.k => k= v= w=
""",
    "tsql": """
select top 5 p = [X], isnull(y, 0) as [Q r] from A with (nolock) => p=a.x Q_r=a.y
select s from a cross apply (select x + z as s from b) q => s=a.x+b.z
select v.n from a cross apply (values (x), (y)) v(n) => n=a.x+a.y
select value from j cross apply string_split(doc, ',') => value=j.doc
select o.* from j outer apply openjson(doc) with (p int '$.p') o => p=j.doc
select * from a pivot (sum(y) for x in ([1], [2])) p => k=a.k !
select convert(varchar(9), x, 112) c, datepart(yy, y) d from a => c=a.x d=a.y
select x into #s from a; select * into o from #s => x=a.x
declare @s table (p int); insert into @s select x from a; select p from @s => p=a.x
update q set v = x from t q join a on a.k = q.k => k= v=a.x w=
update t set v += x from t join a on a.k = t.k => k= v=a.x+t.v w=
merge t using a on t.k = a.k when not matched by target then insert (k) values (x) output $action
  => k=a.x v= w=
create or alter view o as select x from a => x=a.x
alter view o as select x from a => x=a.x
create proc p @n int as insert into t (k) select x from a => k=a.x v= w=
if object_id('o') is not null drop table o; select x into o from a => x=a.x
set nocount on select x into #s from a insert into t (k) select x from #s drop table #s
  => k=a.x v= w=
create procedure p as begin insert into t (k) select x from a; end => k=a.x v= w=
""",
    "spark": """
select tag from j lateral view explode(tags) e as tag => tag=j.tags
insert overwrite table t partition (k) select x, y, k from a => k=a.k v=a.x w=a.y
""",
}


def cases(*dialects):
    return [
        pytest.param(dialect, *map(str.strip, line.rsplit("=>", 1)), id=f"{dialect}-{number}")
        for dialect in dialects
        for number, line in enumerate(CASES[dialect].replace("\n  ", " ").strip().splitlines())
    ]


def summary(statements):
    output = statements[-1].output
    words = [
        column.name.replace(" ", "_")
        + "="
        + "+".join(
            sorted(
                {
                    f"{'' if o.kind in DIRECT_KINDS else '~'}{o.dataset.name}.{o.column}"
                    for o in output.origins.get(column.name, [])
                }
            )
        )
        for column in (output and output.columns) or []
    ]
    return " ".join(words + ["!"] * any(statement.gaps for statement in statements))


@pytest.mark.parametrize(("dialect", "sql", "expected"), cases(*CASES))
def test_construct(dialect, sql, expected):
    stored = str.upper if dialect == "snowflake" else str
    tables = {stored(name): list(map(stored, columns)) for name, columns in TABLES.items()}
    statements = analyse(sql, dialect, tables)
    assert summary(statements) == expected, [statement.gaps for statement in statements]


@pytest.mark.postgres
def test_postgresql_runs_the_cases_and_names_their_columns_alike(database):
    import psycopg

    database.execute(POSTGRES_TABLES)
    address = {name: getattr(database, name) for name in ("host", "port", "user", "password")}
    with psycopg.connect(dbname=database.database, **address) as connection:
        for case in cases("postgres"):
            sql = case.values[1]
            with connection.transaction(force_rollback=True):
                for part in sql.split(";"):
                    cursor = connection.execute(part)
                output = analyse(sql, "postgres", TABLES)[-1].output
                if cursor.description is None:
                    cursor = connection.execute(f"select * from {output.name.name} where false")
                names = [column.name for column in cursor.description]
            assert [column.name.removesuffix("_1") for column in output.columns] == names, sql
