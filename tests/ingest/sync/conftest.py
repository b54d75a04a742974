import pytest

from tests.support.site import new_site, site  # noqa: F401


@pytest.fixture
async def product(new_product):
    """With a base named docs, which the member ann may edit. Syncing does not depend on vectors."""
    product = await new_product(embedder="none", allowed_hosts="127.0.0.1")
    await product.run("kb create docs")
    await product.db.execute("INSERT INTO users (name, role) VALUES ('ann', 'member')")
    await product.run("kb share docs --user ann --role editor")
    return product


@pytest.fixture
def names(product):
    return lambda: product.db.column('SELECT name FROM documents ORDER BY name COLLATE "C"')


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "notes"
    (folder / "sub").mkdir(parents=True)
    (folder / "a.md").write_text("Apples are red.")
    (folder / "sub/b.md").write_text("Bananas are yellow.")
    return folder
