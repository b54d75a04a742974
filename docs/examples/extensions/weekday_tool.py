"""Give it to an agent with /agent set NAME tools=extensions.weekday"""

from datetime import date

from sparkx.extend import Tool


def weekday(day):
    return f"{date.fromisoformat(day):%A}"


tool = Tool("weekday", "The day of the week of a date.", {"day": "As 2030-12-31."}, weekday, safe=True, idempotent=True)
