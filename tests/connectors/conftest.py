import pytest

from tests.support.connector_servers import Dify, Notion, connect, serving


@pytest.fixture
async def product(new_product):
    """Most of these tests index nothing."""
    return await new_product(worker=False)


@pytest.fixture
def dify():
    with serving(Dify()) as service:
        service.segments = [
            ("leave.pdf", "Full-time staff get 18 days of annual leave each year. Unused days lapse in March."),
            ("laptops.pdf", "Laptops are replaced every three years. Ask the service desk for one."),
            ("canteen.pdf", "The canteen is open on working days from noon until two."),
            ("报销制度.docx", "出差住宿费每晚最多报销 450 元，须在回来后十天内提交发票。"),
        ]
        yield service


@pytest.fixture
async def connected(product, dify):
    await connect(product, "wiki", dify)
    dify.requests.clear()
    return product


@pytest.fixture
def notion():
    with serving(Notion()) as service:
        yield service
