import pytest

from sparkx.tools.tables import engine
from sparkx.tools.tables.engine import Refusal


def run(sql, memory_mb=200):
    return engine.run(None, sql, {}, memory_mb)


@pytest.mark.parametrize(
    "sql", ["", "SELECT 1; SELECT 2", "CREATE TABLE t (a int)", "SET threads = 1", "LOAD json", "EXPLAIN SELECT 1"]
)
def test_only_one_select_is_taken(sql):
    assert "one SELECT" in engine.names_in(None, sql).reason
    assert "one SELECT" in run(sql).reason


def test_no_file_is_read_or_written_even_past_the_first_check(tmp_path):
    path = tmp_path / "private.csv"
    path.write_text("word\nconfidential\n")
    assert "read_csv() is not available" in engine.names_in(None, f"FROM read_csv('{path}')").reason
    for sql in (
        f"FROM read_csv('{path}')",
        f"FROM '{path}'",
        f"FROM glob('{tmp_path}/*')",
        f"COPY (SELECT 1) TO '{path}'",
    ):
        assert isinstance(run(sql), Refusal)
    assert "confidential" in path.read_text()


def test_the_configuration_is_closed_and_locked():
    names = (
        "enable_external_access",
        "autoload_known_extensions",
        "autoinstall_known_extensions",
        "lock_configuration",
    )
    assert run("SELECT " + ", ".join(f"current_setting('{name}')" for name in names)).rows == [["false"] * 3 + ["true"]]


def test_tables_are_found_at_any_depth_and_not_in_texts():
    named = engine.names_in(None, "WITH w AS (FROM 销售) SELECT 'FROM x', (SELECT 1 FROM \"B\") FROM w, range(2); -- y")
    assert (named.reads, named.defines) == ({"销售", "b", "w"}, {"w"})
    assert "syntax error" in engine.names_in(None, "SELEC 1 FROM").reason


@pytest.mark.parametrize("sql", ["SHOW TABLES", "FROM information_schema.tables"])
def test_asking_for_the_tables_in_sql_points_to_the_list(sql):
    assert "tables.list" in engine.names_in(None, sql).reason
    assert engine.names_in(None, "DESCRIBE sales").reads == {"sales"}


def test_results_keep_their_order_and_are_cut():
    result = run("SELECT range AS n, NULL AS n, 0.1::DOUBLE + 0.2, repeat('x', 900) FROM range(5000) ORDER BY 1 DESC;")
    assert result.is_cut
    assert [row[0] for row in result.rows] == [str(4999 - n) for n in range(engine.MOST_ROWS)]
    assert result.rows[0][1:] == ["NULL", "0.3", "x" * 500 + "…"]
    assert not run(f"FROM range({engine.MOST_ROWS})").is_cut


def test_memory_is_capped():
    assert "more than 30 MB" in run("SELECT count(DISTINCT range) FROM range(100000000)", 30).reason
