"""The ratios that have a target against ipykernel, as one picture."""
from matplotlib import rc_context
from matplotlib.figure import Figure

INK, BAR = "#222222", "#7b2d43"


def draw(ratios: dict[str, float], path: str) -> None:
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "cellar", "text.color": INK}):
        figure = Figure(figsize=(8, 0.4 * len(ratios) + 0.8), layout="constrained")
        axes = figure.subplots()
        bars = axes.barh(list(ratios), list(ratios.values()), color=BAR, log=True, height=0.6)
        axes.bar_label(bars, [f"{ratio:,.0f}x" for ratio in ratios.values()], padding=4)
        axes.set_xlim(1, 2.5 * max(ratios.values()))
        axes.set_xlabel("times less than ipykernel takes (log scale)")
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.invert_yaxis()
        axes.spines[["top", "right"]].set_visible(False)
        figure.savefig(path, metadata={"Date": None, "Creator": None})
