"""A bar chart as SVG, readable on a light or a dark page."""

from html import escape

_LEFT, _WIDTH, _ROW = 230, 420, 28


def bar_chart(title, values):
    """`values` has the least, the median and the most for each name."""
    scale = _WIDTH / max(most for _, _, most in values.values())
    height = 50 + _ROW * len(values)
    parts = [
        f'<rect width="720" height="{height}" rx="8" fill="#fff"/><text x="14" y="24" font-weight="600">{title}</text>'
    ]
    for row, (name, (least, middle, most)) in enumerate(values.items()):
        y, colour = 40 + row * _ROW, "#2a7f62" if name.startswith("Covey") else "#a5aeb0"
        parts += [
            f'<text x="{_LEFT - 10}" y="{y + 14}" text-anchor="end">{escape(name)}</text>',
            f'<rect x="{_LEFT}" y="{y}" width="{middle * scale:.0f}" height="20" rx="3" fill="{colour}"/>',
            f'<path d="M{_LEFT + least * scale:.0f} {y + 10}H{_LEFT + most * scale:.0f}" stroke="#1c2420"/>',
            f'<text x="{_LEFT + most * scale + 8:.0f}" y="{y + 14}">{middle:.0f}</text>',
        ]
    style = 'font-family="system-ui, sans-serif" font-size="13" fill="#1c2420"'
    return "\n".join(
        [f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 720 {height}" {style}>', *parts, "</svg>\n"]
    )
