"""The two passes of an operation that keeps a given layout."""

from collections.abc import Callable

from matsmith.engine.operation import Job, Plan
from matsmith.maps.sketching import limit_change
from matsmith.maps.surface import Map


def paint_over(job: Job, sketch: Callable[[Map], Map], noise: float, freedom: float) -> list[Map]:
    """Draft an exemplar of the prompt, sketch the layout in its manner, and redraw that sketch."""
    exemplars = job.denoise(Plan(job.prompt, job.photo, stage="the material"))
    sketches = [sketch(exemplar) for exemplar in exemplars]
    answers = job.denoise(Plan(job.prompt, job.photo, sketches, noise, stage="the layout"))
    return [limit_change(*pair, freedom) for pair in zip(sketches, answers, strict=True)]
