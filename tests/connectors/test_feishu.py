import pytest

from sparkx.core.errors import InvalidInput, Unavailable
from tests.support.connector_servers import Feishu, connect, serving

pytestmark = pytest.mark.slow

LEAVE = "请问正式员工每年可以休多少天年假？"


@pytest.fixture
def feishu():
    with serving(Feishu()) as service:
        service.documents = {
            "休假制度": "正式员工每年有十二天年假。\n病假须提供医院证明。",
            "Laptop guide": "Laptops are replaced every three years.",
        }
        service.spaces = {"休假制度": "7001"}
        yield service


async def test_wiki_pages_and_documents_are_searched_and_read(product, feishu):
    await connect(product, "lark", feishu)
    answer = await product.ask(LEAVE)
    assert "十二天" in answer.text
    assert [each.document for each in answer.citations] == ["休假制度"]
    assert "three years" in (await product.ask("How often are the company's laptops replaced, usually?")).text
    await product.run("kb reconnect lark --space 7001")
    assert await product.search("laptops") == []
    await product.run("kb reconnect lark", values={"space": ""})
    assert await product.search("laptops") == ["Laptop guide"]


async def test_documents_that_cannot_be_read_are_passed_over(product, feishu):
    feishu.locked = {f"Laptops of team {n}" for n in range(22)}
    feishu.documents = dict.fromkeys(feishu.locked, "Private.") | feishu.documents
    feishu.documents["All laptops ever bought"] = "One more. " * 20_000
    await connect(product, "lark", feishu)
    assert await product.search("laptops") == ["Laptop guide"]


async def test_the_token_is_shared_and_renewed_early_or_when_refused(product, new_product, feishu):
    await connect(product, "lark", feishu)
    await product.search(LEAVE)
    granted = feishu.granted
    assert await (await new_product(worker=False)).search(LEAVE) == ["休假制度"]
    assert feishu.granted == granted
    assert "t-granted" not in await product.db.value("SELECT c::text FROM connectors c")

    feishu.tokens.clear()
    feishu.lifetime = 590
    assert await product.search(LEAVE) == ["休假制度"]
    assert feishu.granted == granted + 1
    await product.search(LEAVE)
    assert feishu.granted == granted + 2


async def test_errors_come_inside_any_status(product, feishu):
    with pytest.raises(Unavailable, match=r"app secret invalid.*App Secret"):
        await connect(product, "lark", feishu, key="wrong")
    with pytest.raises(InvalidInput, match="--app-id"):
        await connect(product, "lark", feishu, app_id="")
    feishu.may_read = False
    with pytest.raises(Unavailable, match="docx:document:readonly"):
        await connect(product, "lark", feishu)
    feishu.may_read = True
    await connect(product, "lark", feishu)
    feishu.faults.append((400, {"code": 99991400, "msg": "too frequent"}, {"x-ogw-ratelimit-reset": "0"}))
    assert await product.search(LEAVE) == ["休假制度"]
