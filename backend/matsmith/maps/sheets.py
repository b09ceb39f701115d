"""Contact sheets."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from matsmith.maps.surface import Map

GAP, LABEL_HEIGHT = 6, 22


def contact_sheet(cells: Sequence[tuple[str, Map]], columns: int) -> Image.Image:
    """Labelled RGB pictures of one size, in rows."""
    height, width = cells[0][1].shape[:2]
    across, down = width + GAP, height + LABEL_HEIGHT + GAP
    rows = -(-len(cells) // columns)
    sheet = Image.new("RGB", (columns * across + GAP, rows * down + GAP), (32, 32, 32))
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(15)
    for number, (label, picture) in enumerate(cells):
        left, top = GAP + number % columns * across, GAP + number // columns * down
        sheet.paste(Image.fromarray((picture * 255 + 0.5).astype(np.uint8)), (left, top))
        pen.text((left, top + height + 2), label, (225, 225, 225), font)
    return sheet
