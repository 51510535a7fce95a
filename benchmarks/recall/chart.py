"""A bar chart of recall, as SVG."""

_LEFT, _SCALE, _BAR, _GAP, _TOP = 100, 480, 20, 18, 64
_COLOURS = ("#b8c0cc", "#7d8aa0", "#c2417a")


def draw_chart(sets, series):
    """`series` gives each method's figure on each set."""
    height = _TOP + len(sets) * (len(series) * _BAR + _GAP)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 620 {height}" role="img" '
        'font-family="sans-serif" font-size="13" fill="#222">',
        "<title>Evidence recall@10 by data set and method</title>",
        f'<rect width="620" height="{height}" fill="#fff"/>',
        '<text x="12" y="22" font-weight="bold">Evidence recall@10</text>',
    ]
    for place, (method, figures) in enumerate(series.items()):
        colour, x = _COLOURS[place], _LEFT + 160 * place
        parts.append(f'<rect x="{x}" y="36" width="12" height="12" fill="{colour}"/>')
        parts.append(f'<text x="{x + 17}" y="47">{method}</text>')
        for group, (name, figure) in enumerate(zip(sets, figures, strict=True)):
            y, width = _TOP + group * (len(series) * _BAR + _GAP) + place * _BAR, round(figure * _SCALE)
            parts.append(f'<rect x="{_LEFT}" y="{y}" width="{width}" height="{_BAR - 2}" fill="{colour}"/>')
            parts.append(f'<text x="{_LEFT + width + 6}" y="{y + 14}">{figure:.2f}</text>')
            if place == len(series) // 2:
                parts.append(f'<text x="12" y="{y + 14}">{name}</text>')
    return "\n".join([*parts, "</svg>\n"])
