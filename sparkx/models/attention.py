"""The models that need an admin."""

from sparkx.core.errors import Unavailable
from sparkx.core.text import Text
from sparkx.models.gateway import Models


async def needing_admin(models: Models, *, read_keys: bool = True) -> dict[str, Text]:
    """What is wrong with each model that waiting will not mend, such as a bad key or an unpaid bill."""
    reports, problems = await models.health.reports(), {}
    for record in await models.store.all():
        try:
            if read_keys:
                models.store.endpoint(record)
        except Unavailable as error:
            problems[record.name] = error.message
        if (report := reports.get(record.name)) and report.needs_admin and report.last_error:
            problems.setdefault(record.name, report.last_error)
    return problems
