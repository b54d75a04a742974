import pytest

from sparkx.core.errors import InvalidInput, Unavailable
from tests.support.connector_servers import connect

pytestmark = pytest.mark.slow

TRAVEL = """# Hotels {color="blue"}
<callout icon="💡" color="gray_bg">
\tBook with <mention-user url="user://1">Ana</mention-user> by <mention-date start="2026-03-01"/>, for **\\<5** people.
</callout>
<table fit-page-width="true" header-row="true">
\t<colgroup><col><col></colgroup>
\t<tr>
\t\t<td>City</td>
\t\t<td>Nightly cap</td>
\t</tr>
\t<tr color="red"><td>Lisbon</td><td>\\$140 \\| breakfast<br>included</td></tr>
</table>
<empty-block/>
<details>
<summary>Receipts</summary>
\t- Keep them, and name them `<city>.pdf`
\t```
\t<b>literal</b>
\t```
</details>
<unknown url="https://www.notion.so/x" alt="embed"/>"""


async def test_a_page_is_found_by_its_title_and_read_as_plain_text(product, notion):
    notion.pages = {"Travel policies": TRAVEL, "Travel in 2019": None, "Lunch": "Soup on Mondays."}
    await connect(product, "notes", notion)
    notion.faults.append((529, {"object": "error", "code": "service_overload"}, {"Retry-After": "0"}))
    (hit,) = (await product.run("search What is the travel policy for a hotel in Lisbon?")).data["results"]
    assert hit["document"] == "Travel policies"
    assert hit["text"].split("\n\n") == [
        "Book with Ana by 2026-03-01, for <5 people.",
        "| City | Nightly cap |\n|-|-|\n| Lisbon | $140 \\| breakfast included |",
        "Receipts",
        "- Keep them, and name them <city>.pdf",
        "```\n\t<b>literal</b>\n```",
    ]
    assert not any("query" in request for request in notion.sent_to("/search"))
    assert await product.search("Is there soup?") == []


async def test_in_a_large_workspace_the_words_are_searched_and_the_lists_followed(product, notion):
    notion.pages = {f"Onboarding week {n}": "Nothing happened." for n in range(130)}
    filler = "\n".join(f"## Topic {n}\n" + f"Remark number {n} is about the weather. " * 12 for n in range(60))
    notion.pages |= {
        "Onboarding checklists": f"{filler}\n## Badges\nCollect your badge in room 412.",
        "年假制度": "员工每年有十二天年假。",
    }
    await connect(product, "notes", notion)
    answer = await product.ask("In the onboarding checklist, where do I collect my badge?")
    assert "room 412" in answer.text
    assert any("start_cursor" in request for request in notion.sent_to("/search"))
    assert await product.db.value("SELECT count(*) FROM staged_vectors") <= 12
    assert "十二天" in (await product.ask("我每年有几天年假？")).text


async def test_the_trial_says_what_is_missing(product, notion):
    with pytest.raises(InvalidInput, match="can see no page"):
        await connect(product, "notes", notion)
    with pytest.raises(Unavailable, match=r"API token is invalid.*secret again"):
        await connect(product, "notes", notion, key="ntn_wrong")
