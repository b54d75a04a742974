"""python -m benchmarks.sizes DATA: what a chunk of real text takes on disk, in the database and in its vector graph."""

from benchmarks.installs import loaded, run_on_sets
from sparkx.knowledge import spaces

SETS = ("cmrc2018", "clapnq")
_SIZES = """
    SELECT (SELECT sum(pg_total_relation_size(oid)) FROM pg_class
            WHERE relkind = 'r' AND relnamespace = 'public'::regnamespace),
           (SELECT sum(pg_relation_size(oid)) FROM pg_class WHERE starts_with(relname, 'vectors_space_')),
           count(*), avg(octet_length(text)) FROM chunks
"""


async def main(home, options):
    async with loaded(home, options.data, SETS) as (services, _):
        await spaces.build_graphs(services.db)
        await services.db.execute("VACUUM FULL")
        [(whole, graph, chunks, text)] = await services.db.tuples(_SIZES)
    print(f"{chunks:,} chunks of {text:.0f} bytes of text")
    print(f"Each takes {whole / chunks:,.0f} bytes in all, of which {graph / chunks:,.0f} are in the vector graph")


if __name__ == "__main__":
    run_on_sets(main, __doc__)
