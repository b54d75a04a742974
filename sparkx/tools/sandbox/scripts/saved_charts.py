"""A matplotlib backend in which `plt.show()` saves each open figure in the workspace."""

import itertools
from pathlib import Path

from matplotlib._pylab_helpers import Gcf
from matplotlib.backend_bases import FigureManagerBase
from matplotlib.backends.backend_agg import FigureCanvasAgg


class FigureManager(FigureManagerBase):
    def show(self) -> None:
        """Code often saves a figure and then shows it, which should give one picture."""
        if not getattr(self.canvas, "is_saved", False):
            paths = (Path(f"/workspace/chart-{number}.png") for number in itertools.count(1))
            path = next(each for each in paths if not each.exists())
            self.canvas.figure.savefig(path, bbox_inches="tight")

    @classmethod
    def pyplot_show(cls, *, block: bool | None = None) -> None:
        for manager in Gcf.get_all_fig_managers():
            manager.show()
        Gcf.destroy_all()


class FigureCanvas(FigureCanvasAgg):
    manager_class = FigureManager
    is_saved = False

    def print_figure(self, filename, *arguments, **options):  # type: ignore[no-untyped-def]
        if isinstance(filename, str | Path):
            path = Path(filename).absolute()
            self.is_saved |= path.is_relative_to("/workspace") and path.suffix.lower() in (".png", ".jpg", ".svg")
        return super().print_figure(filename, *arguments, **options)
