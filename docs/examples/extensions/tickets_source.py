"""sparkx doc add support tickets:///var/helpdesk.db adds each solved ticket of a SQLite file as a document."""

import sqlite3
from contextlib import closing

from sparkx.extend import Source


def files(address):
    with closing(sqlite3.connect(f"file:{address.removeprefix('tickets://')}?mode=ro", uri=True)) as db:
        for number, subject, solution in db.execute("SELECT id, subject, solution FROM tickets WHERE solution NOTNULL"):
            yield f"ticket-{number}.md", f"# {subject}\n\n{solution}".encode()


source = Source("tickets", files)
