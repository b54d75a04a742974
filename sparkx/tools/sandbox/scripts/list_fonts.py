"""Makes matplotlib's font cache in MPLCONFIGDIR, with settings that fall back on a Chinese font."""

import contextlib
from pathlib import Path

import matplotlib
from matplotlib import font_manager


def _chinese_font() -> str | None:
    fonts = sorted(font_manager.fontManager.ttflist, key=lambda font: ("Sans" not in font.name, " SC" not in font.name))
    for font in fonts:
        # "Last Resort" draws a box for every character.
        if "Mono" not in font.name and "Last Resort" not in font.name:
            with contextlib.suppress(OSError, RuntimeError):
                if font_manager.get_font(font.fname).get_char_index(ord("汉")):
                    return font.name
    return None


if __name__ == "__main__":
    families = ", ".join(filter(None, ["sans-serif", _chinese_font()]))
    Path(matplotlib.get_configdir(), "matplotlibrc").write_text(f"font.family: {families}\n", encoding="utf-8")
