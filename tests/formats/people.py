"""Users, and each way in which they get in."""

import json

from sparkx.access import guests, keys, users, widgets
from sparkx.access.sso import provider
from tests.support.widget import signed

PASSWORD = "a-stored-password"
SHOP = "https://shop.example"


async def fill_users(product, run):
    await run("user create mia --role member", "user set mia daily_calls=500")
    await product.run("user reset-password mia", values={"password": PASSWORD})
    await run("group create firm", "group create staff --parent firm", "group add staff mia")


async def fill(product, run, outside):
    await product.run("sso set", values={"issuer": outside.url, "client_id": "sparkx", "secret": "sso-secret"})
    await run(
        "sso link u-1 mia",
        "sso map /staff staff",
        "retention set conversations=36500 traces=36500 --yes",
        f"widget create clerk --origin {SHOP} --name shop",
        "widget set shop title=Shop",
        "project create notes",
    )
    key = await product.run("key create app --user mia --per-minute 30")
    widget = await product.run("widget secret shop --yes")
    await _guest(product, widget.secret)
    # They are random and shown once, so `check` can learn them only from the install itself.
    await product.run("files add", files={"secrets.json": json.dumps({"key": key.secret, "widget": widget.secret})})


async def check(product, data):
    secrets = json.loads((await data("files show secrets.json --project notes"))["text"])
    assert (await users.log_in(product.db, "mia", PASSWORD)).role == "member"
    assert (await keys.admitted(product.db, secrets["key"])).holder.name == "mia"
    assert [(each["name"], each["per_minute"]) for each in (await data("key list"))["keys"]] == [("app", 30)]
    group = await data("group show staff")
    assert (group["above"], group["members"]) == (["firm"], ["mia"])

    sso = await data("sso list")
    assert (sso["client_id"], sso["groups"]) == ("sparkx", [{"claimed": "/staff", "group": "staff"}])
    assert product.services.secrets.decrypt((await provider.get(product.db)).encrypted_secret) == "sso-secret"
    assert [(each["user"], each["subject"]) for each in (await data("sso users"))["users"]] == [("mia", "u-1")]

    guest = await _guest(product, secrets["widget"])
    assert (await product.ask("Who approves leave?", guest, agent="clerk")).text == "Your manager."
    widget = await data("widget show shop")
    assert (widget["title"], widget["origins"], widget["published"], widget["visitors"]) == ("Shop", [SHOP], ["hr"], 1)

    assert await data("retention list") == {"conversations": 36500, "traces": 36500}
    assert (await data("audit list --action widget"))["total"] == 3


async def _guest(product, secret):
    widget, arrival = await widgets.get(product.db, "shop"), guests.Arrival(SHOP, "127.0.0.1", signed(secret, "ann"))
    return (await guests.admit(product.db, product.services.secrets, widget, arrival)).guest
