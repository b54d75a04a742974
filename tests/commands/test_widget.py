import pytest

from sparkx.access import visitors, widgets
from sparkx.commands.events import Confirm, Form
from sparkx.core.errors import Conflict, Forbidden, InvalidInput, NotFound


@pytest.fixture
async def shop(new_product):
    product = await new_product(worker=False, public_url="https://ask.example.com")
    await product.run("agent create help")
    return product


async def test_the_card_names_the_tools_that_visitors_cannot_call(shop, desk):
    await desk.add_to(shop, "desk")
    await shop.run("agent set help tools=desk.look_up_order")
    made = await shop.run("widget create help --origin https://shop.example.com")
    assert "needs approval: desk.look_up_order." in made.text.en
    await shop.run(next(button.line for button in made.buttons if button.label.en == "Publish desk"))
    assert "Visitors cannot use" in made.text.en
    await shop.run("tool set desk.look_up_order safe=on")
    assert "Visitors" not in (await shop.run("widget show help")).text.en


async def test_a_widget_is_made_shown_changed_and_deleted(shop):
    made = await shop.run(
        "widget create help --origin HTTPS://Shop.Example.com:443/cart?a=1 --origin http://例子.cn:81"
    )
    link = f"https://ask.example.com/widget/{made.data['id']}"
    assert (made.data["link"], made.snippet) == (link, f'<script async src="{link}.js"></script>')
    assert made.data["origins"] == ["https://shop.example.com", "http://xn--fsqu00a.cn:81"]
    assert (made.tone, "Nothing is published" in made.text.en) == ("warning", True)
    await shop.run("kb create faq")
    await shop.run(made.buttons[0].line, values={"kb": "faq"})
    shown = await shop.run((await shop.run("widget list")).tables[0].rows[0].buttons[0].line)
    assert (shown.tone, shown.data["published"]) == ("plain", ["faq"])

    await shop.run('widget set help title="Shop help" color=0A5 daily_tokens=500')
    form = await shop.run("widget set help")
    assert isinstance(form, Form)
    filled = {field.name: field.value for field in form.fields} | {"title": "", "theme": "dark"}
    saved = (await shop.run(form.line, values=filled)).data
    assert saved == shown.data | {"color": "#00aa55", "daily_tokens": 500, "theme": "dark"}

    secret = (await shop.run("widget secret help")).secret
    assert isinstance(await shop.run("widget secret help"), Confirm)
    widget = await widgets.get(shop.db, "help")
    assert secret not in str([widget, await shop.run("widget show help")])

    await visitors.guest(shop.db, widget.realm, "user:ann", widget.agent_id)
    assert "1 visitor " in str(await shop.run("widget delete help"))
    await shop.run("widget delete help --yes")
    assert (await shop.run("widget list")).data == {"widgets": []}
    assert await widgets.visitor_count(shop.db, widget) == 0


async def test_origin_adds_a_site_and_origins_replaces_them(shop):
    a, b, c = (f"https://{name}.example" for name in "abc")
    await shop.run(f"widget create help --origin {a}")
    assert (await shop.run(f"widget set help --origin {b} --origin {c} --origin {a}")).data["origins"] == [a, b, c]
    assert (await shop.run(f"widget set help origins={c},{b}")).data["origins"] == [c, b]
    assert (await shop.run(f"widget set help origins={b} --origin {a}")).data["origins"] == [b, a]


async def test_bad_input_is_refused_with_its_cause_and_changes_nothing(shop):
    before = (await shop.run("widget create help --origin https://shop.example")).data
    await shop.run("user create ed --role editor")
    origins = ["shop.example", "*", "https://*.example", "https://a@b.example", "https://a.example;b", "https://a:x"]
    faults = {f"origins={origin}": "not a site's address" for origin in origins}
    faults |= {"color=green": "hex", "theme=pink": "light", f"title={'x' * 81}": "80", "daily_tokens=-1": "daily"}
    for setting, cause in faults.items():
        with pytest.raises(InvalidInput, match=cause):
            await shop.run(f"widget set help per_minute=7 {setting}")
    with pytest.raises(Conflict, match="--name"):
        await shop.run("widget create help --origin https://other.example")
    with pytest.raises(NotFound, match="help"):
        await shop.run("widget show hlep")
    with pytest.raises(Forbidden):
        await shop.run("widget list", user="ed")
    assert (await shop.run("widget show help")).data == before


async def test_deleting_an_agent_warns_of_its_widgets(shop):
    assert "widget" not in str(await shop.run("agent delete help"))
    await shop.run("widget create help --origin https://shop.example --name site")
    assert "widgets (site)" in str(await shop.run("agent delete help"))
    await shop.run("agent delete help --yes")
    assert await widgets.every_widget(shop.db) == []
