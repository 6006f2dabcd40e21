"""An episode as an animated GIF."""

import io
from collections.abc import Sequence

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image

from jaxmsg.core.drawing import Frame
from jaxmsg.results.plots import InlineFigure, plain_text

_FRAME_MILLISECONDS = 600


@plain_text
def animate(frames: Sequence[Frame]) -> bytes:
    """The state on the left; on the right each agent's policy, with its choice marked."""
    figure = InlineFigure((8, 2.6 + 0.8 * len(frames[0].choices)), dpi=80)
    canvas = FigureCanvasAgg(figure)
    grid = figure.add_gridspec(
        len(frames[0].choices), 2, left=0.03, right=0.97, top=0.84, bottom=0.12, hspace=0.9
    )
    scene, caption = figure.add_subplot(grid[:, 0]), figure.suptitle("")
    charts = []
    for row, choice in enumerate(frames[0].choices):
        ax = figure.add_subplot(grid[row, 1], ylim=(0, 1))
        ticks = range(0, len(choice.names), -(-len(choice.names) // 12))
        ax.set_xticks(ticks, [choice.names[tick] for tick in ticks])
        charts.append((ax, ax.bar(range(len(choice.names)), 0)))

    images = []
    for frame in frames:
        caption.set_text(frame.caption)
        scene.clear()
        frame.draw(scene)
        for (ax, bars), choice in zip(charts, frame.choices, strict=True):
            ax.set_title(f"{choice.title}: {choice.names[choice.chosen]}", fontsize="medium")
            for index, (bar, height) in enumerate(zip(bars, choice.probabilities, strict=True)):
                bar.set(height=height, color="tab:orange" if index == choice.chosen else "lightgrey")
        canvas.draw()
        images.append(Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB").quantize(64))
    content = io.BytesIO()
    images[0].save(
        content, "GIF", save_all=True, append_images=images[1:], duration=_FRAME_MILLISECONDS, loop=0
    )
    return content.getvalue()
