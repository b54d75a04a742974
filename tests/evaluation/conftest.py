import pytest

DOCUMENTS = {
    "leave.md": "# Leave\nStaff get 17 days of annual leave each year. Unused days lapse at the end of March.",
    "travel.md": "# Travel\nTrains are booked at the front desk. A hotel may cost up to 120 euros a night.",
    "报销.md": "# 报销\n发票须在三十天内提交给财务部，逾期不予报销。报销款项会在每月十五日统一发放到员工的工资账户。",
}
TABLE = """question,documents,answer,answerable
How many days of annual leave do staff get?,leave.md,17 days,
What may a hotel cost?,travel,999 euros,
发票须在多少天内提交？,报销.md,三十天|30天,
Who won the zeppelin regatta?,,,no
"""


@pytest.fixture
def fill():
    """Gives a product the base `hr` and the set `basics`."""

    async def add_set(product):
        await product.add("hr", DOCUMENTS)
        await product.run("eval import basics --kb hr", files={"cases.csv": TABLE})
        return product

    return add_set


@pytest.fixture
async def hr(product, fill):
    return await fill(product)
