import time
from dataclasses import replace

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa

from sparkx.access import users
from sparkx.access.sso import accounts, flow, provider
from sparkx.access.sso.discovery import ProviderFailed
from sparkx.commands.plain import as_text
from sparkx.core.errors import Conflict, Forbidden, InvalidInput, Unauthenticated
from tests.support.openid import OpenIdProvider

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::authlib.deprecate.AuthlibDeprecationWarning")]

BACK = "http://127.0.0.1:8189/auth/sso/callback"
DISCOVERY = "/.well-known/openid-configuration"


@pytest.fixture(scope="module")
def module_openid():
    running = OpenIdProvider()
    yield running
    running.close()


@pytest.fixture
def openid(module_openid):
    yield module_openid
    module_openid.rewrite.clear()


@pytest.fixture
async def sso(new_product, openid):
    product = await new_product(worker=False)
    await set_up(product, openid)
    return product


async def set_up(product, openid, method="client_secret_basic"):
    client = openid.register(BACK, method)
    values = {
        "issuer": f"{openid.issuer}/",
        "client_id": client.id,
        "secret": "" if method == "none" else client.secret,
    }
    await product.run("sso set", values=values)
    return client


async def begin(product, openid, subject):
    address, ticket = await flow.begin(await provider.get(product.db), product.services.secrets, BACK)
    back = openid.authorise(address, sub=subject).params
    return {"ticket": ticket, "state": back["state"], "code": back["code"]}


async def finish(product, begun):
    present = await provider.get(product.db)
    claims = await flow.finish(present, product.services.secrets, **begun)
    return (await accounts.log_in(product.db, present, claims))[0]


async def log_in(product, openid, subject, **claims):
    openid.set_user(subject, **claims)
    return await finish(product, await begin(product, openid, subject))


@pytest.mark.parametrize("method", ["client_secret_basic", "client_secret_post", "none"])
async def test_a_first_login_makes_a_member_who_is_known_by_subject(sso, openid, method):
    openid.rewrite[DISCOVERY] = lambda found: (
        found
        | {"token_endpoint_auth_methods_supported": [method]}
        | {"authorization_endpoint": found["authorization_endpoint"] + "?policy=staff"}
    )
    client, proven = await set_up(sso, openid, method), openid.proven
    first = await log_in(sso, openid, "u1", preferred_username="王 小明")
    assert (first.name, first.role, openid.proven) == ("王 小明", "member", proven + 1)
    assert await log_in(sso, openid, "u1", preferred_username="renamed") == first
    stored = await sso.db.value("SELECT (SELECT p::text FROM sso_provider p) || array_agg(a)::text FROM audit_log a")
    assert client.secret not in stored + as_text(await sso.run("sso"), "en") + str((await sso.run("sso set")).fields)
    assert (await sso.run("password", user="王 小明")).tone == "error"
    with pytest.raises(Unauthenticated):
        await users.log_in(sso.db, "王 小明", "")


async def test_a_name_takes_over_no_account_until_an_admin_links_it(sso, openid):
    with pytest.raises(accounts.AwaitsAdmin):
        await log_in(sso, openid, "u2", preferred_username="ADMIN", email="admin")
    [waiting] = (await sso.run("sso users")).tables[0].rows
    form = await sso.run(waiting.buttons[0].line)
    await sso.run(form.line, values={field.name: field.value for field in form.fields} | {"name": "admin"})
    assert (await log_in(sso, openid, "u2")).is_admin
    with pytest.raises(Conflict, match="unlink"):
        await sso.run("sso link u3 admin")
    admin, moment = await sso.principal(), time.time()
    await sso.run("sso unlink admin --yes")
    with pytest.raises(Unauthenticated):
        await users.current(sso.db, admin.id, moment)
    with pytest.raises(accounts.AwaitsAdmin):
        await log_in(sso, openid, "u2", preferred_username="admin")


async def test_new_people_can_be_made_to_wait_and_a_disabled_one_is_refused(sso, openid):
    assert (
        await log_in(sso, openid, "u4", preferred_username="CORP\\ann", email="ann@example.com")
    ).name == "ann@example.com"
    await sso.run("user disable ann@example.com")
    with pytest.raises(accounts.Disabled):
        await log_in(sso, openid, "u4")
    await sso.run("sso set new_users=wait")
    with pytest.raises(accounts.AwaitsAdmin):
        await log_in(sso, openid, "u5", preferred_username="bob")


async def test_groups_follow_the_claim_and_those_made_by_hand_stay(sso, openid):
    async def groups_after(**claims):
        await log_in(sso, openid, "u6", preferred_username="ann", **claims)
        return (await users.get(sso.db, "ann")).groups

    for name in ("board", "chess", "hr", "sales"):
        await sso.run(f"group create {name}")
    await sso.run("sso map /staff/hr hr")
    await sso.run("sso map 42 sales")
    assert await groups_after(groups=["/staff/hr", 42, "board", {"odd": 1}]) == ["hr", "sales"]
    await sso.run("group add chess ann")
    await sso.run("group add sales ann")
    assert await groups_after() == ["chess", "sales"]
    await sso.run("sso set other_groups=match groups_claim=realm_access.roles")
    assert await groups_after(realm_access={"roles": ["Board", "chess", "unknown"]}) == ["board", "chess", "sales"]
    assert await groups_after(realm_access={"roles": "/staff/hr"}) == ["chess", "hr", "sales"]
    await sso.run("sso delete --yes")
    assert (await users.get(sso.db, "ann")).groups == ["chess", "sales"]


async def test_user_info_fills_in_what_the_token_lacks_for_the_same_subject_only(sso, openid):
    openid.rewrite["/userinfo"] = lambda info: info | {"preferred_username": "from-info"}
    assert (await log_in(sso, openid, "u7")).name == "from-info"
    openid.rewrite["/userinfo"] = lambda info: info | {"sub": "another"}
    with pytest.raises(ProviderFailed, match="someone else"):
        await log_in(sso, openid, "u7")


async def test_a_code_works_once_and_only_with_its_own_state_and_verifier(sso, openid):
    mine, other = await begin(sso, openid, "u8"), await begin(sso, openid, "u8")
    for wrong in ({"state": other["state"]}, {"state": "é"}, {"ticket": ""}):
        with pytest.raises(flow.NotBegunHere):
            await finish(sso, mine | wrong)
    proven = openid.proven
    with pytest.raises(ProviderFailed, match="invalid_grant"):
        await finish(sso, mine | {"code": other["code"]})
    assert openid.proven == proven
    await finish(sso, mine)
    with pytest.raises(ProviderFailed, match="invalid_grant"):
        await finish(sso, mine)


async def test_an_id_token_is_checked(sso, openid):
    published, foreign = (rsa.generate_private_key(65537, 2048) for _ in range(2))
    openid.rewrite["/jwks"] = lambda _: {"keys": [jwt.algorithms.RSAAlgorithm.to_jwk(published.public_key(), True)]}

    async def with_token(changes, key=published, algorithm="RS256"):
        def signed_anew(tokens):
            claims = jwt.decode(tokens["id_token"], options={"verify_signature": False})
            return tokens | {"id_token": jwt.encode(claims | changes, key, algorithm)}

        openid.rewrite["/oauth2/token"] = signed_anew
        return await finish(sso, await begin(sso, openid, "u9"))

    assert (await with_token({})).name == "u9"
    for fault, reason in [
        (({}, foreign), "Signature verification"),
        (({}, None, "none"), "not allowed"),
        (({}, "s" * 32, "HS256"), "not allowed"),
        (({"aud": "other"},), "Audience"),
        (({"azp": "other"},), "another client"),
        (({"iss": "https://id.example.com"},), "issuer"),
        (({"exp": int(time.time()) - 600},), "expired"),
        (({"nonce": "other"},), "another login"),
        (({"sub": ""},), "subject"),
    ]:
        with pytest.raises(ProviderFailed, match=reason):
            await with_token(*fault)


async def test_a_provider_that_cannot_work_is_not_saved(sso, openid):
    before = await provider.get(sso.db)
    for changes, error, message in [
        ({"issuer": "https://id.example.com"}, ProviderFailed, "calls itself"),
        ({"code_challenge_methods_supported": ["plain"]}, ProviderFailed, "PKCE"),
        ({"jwks_uri": None}, ProviderFailed, "does not describe"),
        ({"token_endpoint": "http://id.example.com/token"}, InvalidInput, "https://"),
    ]:
        openid.rewrite[DISCOVERY] = lambda found, changes=changes: found | changes
        with pytest.raises(error, match=message):
            await sso.run("sso set label=Other")
    with pytest.raises(ProviderFailed, match="answered 404"):
        await sso.run(f"sso set issuer={openid.issuer}/nothing")
    with pytest.raises(Forbidden, match="only in the shell"):
        await sso.run("sso set key_env=HOME")
    assert await provider.get(sso.db) == before


async def test_another_issuer_gets_neither_the_secret_nor_the_accounts(sso, openid):
    await log_in(sso, openid, "u1", preferred_username="ann")
    before, other = await provider.get(sso.db), OpenIdProvider()
    try:
        await sso.run(f"sso set issuer={other.issuer}{DISCOVERY}")
        assert await provider.get(sso.db) == replace(before, issuer=other.issuer, encrypted_secret=None)
        await set_up(sso, other)
        with pytest.raises(accounts.AwaitsAdmin):
            await log_in(sso, other, "u1", preferred_username="ann")
    finally:
        other.close()
