"""The contact sheet of a batch, as one page that needs no server."""

from html import escape
from urllib.parse import quote

from matsmith.batch.orders import Order
from matsmith.contract.record import MAPS
from matsmith.maps.io.writing import file_names

TITLE = "<title>Matsmith batch</title>"
HEAD = f"""<!doctype html><meta charset="utf-8">{TITLE}
<style>
body {{ background: #202020; color: #ddd; font: 14px sans-serif; margin: 24px }}
main {{ display: grid; grid-template-columns: repeat(auto-fill, minmax(200px, 1fr)); gap: 20px }}
figure {{ margin: 0; overflow-wrap: anywhere }} img {{ width: 100%; aspect-ratio: 1 }}
a {{ color: #8ab4f8; font-size: 12px }} input {{ margin-bottom: 20px; padding: 6px; width: 20em }}
.failed {{ color: #f28b82 }}
</style>
<input type="search" placeholder="Filter" oninput="for (const f of document.querySelectorAll(
'figure')) f.hidden = !f.dataset.text.includes(this.value.toLowerCase())">
"""


def page(states: list[tuple[Order, str | None]]) -> str:
    """Each order with its fault: none when it is made."""
    return f"{HEAD}<main>\n{''.join(_figure(*state) for state in states)}</main>\n"


def _figure(order: Order, fault: str | None) -> str:
    if fault:
        inside = f'<p class="failed">Line {order.line}: {escape(fault)}</p>'
    else:
        urls = {k: quote(f"{order.folder}/{file}") for k, file in file_names(order.name).items()}
        links = " ".join(f'<a href="{urls[part]}">{part}</a>' for part in (*MAPS, "record"))
        inside = f'<img loading="lazy" alt="" src="{urls["preview"]}">{links}'
    text = f"{order.prompt}, seed {order.recipe.seed}" if order.recipe else order.prompt
    return f'<figure data-text="{escape(text.lower())}">{inside}<p>{escape(text)}</p></figure>\n'
