import pytest


@pytest.fixture
async def acting(product_with_model, desk, lab):
    """The default agent has both servers, and the tools that only read are marked safe."""
    product = product_with_model
    await desk.add_to(product, "desk")
    await lab.add_to(product, "lab")
    for name in ("desk.look_up_order", "lab.slow_read", "lab.fail", "lab.huge"):
        await product.run(f"tool set {name} safe=on")
    await product.run("agent set default tools=desk,lab")
    return product
