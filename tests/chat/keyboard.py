"""Working a page with the keyboard alone."""

MOST_TABS = 60


async def tab_to(control, *, back=False):
    """Fails if Tab never gets there."""
    await control.wait_for()
    for _ in range(MOST_TABS):
        if await control.evaluate("control => control.matches(':focus')"):
            return
        await control.page.keyboard.press("Shift+Tab" if back else "Tab")
    raise AssertionError(f"Tab does not reach {control}")


async def press(control, key="Enter", *, back=False):
    await tab_to(control, back=back)
    await control.page.keyboard.press(key)


async def type_into(control, text):
    await tab_to(control)
    await control.page.keyboard.type(text)
