import pytest

LEAVE = "How many days of annual leave do staff get?"
HANDBOOK = {
    "leave.md": "# Annual leave\nStaff get 17 days of annual leave.",
    "sick.md": "# Sick leave\nSick leave needs a note from a doctor after two days.",
    "printer.md": "# Printer\nThe printer is on the third floor.",
}


@pytest.fixture
async def office(product):
    await product.add("hr", HANDBOOK)
    return product
