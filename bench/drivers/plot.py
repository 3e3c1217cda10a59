"""Log-log plots against message size, as SVG."""
import math

COLOURS = ["#c0392b", "#2471a3", "#1e8449", "#7d3c98"]
WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM = 340, 280, 48, 14, 52, 34


def size_label(size):
    for unit, name in ((1 << 20, "M"), (1 << 10, "K"), (1, "")):
        if size >= unit:
            return f"{size // unit}{name}"


def text(x, y, words, anchor="middle", colour="#222"):
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" fill="{colour}">{words}</text>'


def panel(title, series):
    """series: {name: {size: value}}"""
    values = [value for points in series.values() for value in points.values()]
    widest = max(math.log2(size) for points in series.values() for size in points)
    low, high = math.floor(math.log10(min(values))), math.ceil(math.log10(max(values)))

    def x(size):
        return LEFT + math.log2(size) / widest * (WIDTH - LEFT - RIGHT)

    def y(value):
        return HEIGHT - BOTTOM - (math.log10(value) - low) / (high - low) * (HEIGHT - TOP - BOTTOM)

    yield text(WIDTH / 2, 18, title)
    yield text(WIDTH / 2, HEIGHT - 4, "bytes")
    for value in (10.0 ** power for power in range(low, high + 1)):
        yield f'<path d="M{LEFT} {y(value):.0f}H{WIDTH - RIGHT}" stroke="#ddd"/>'
        yield text(LEFT - 4, y(value) + 4, f"{value:g}", "end")
    for size in (1 << power for power in range(0, int(widest) + 1, 4)):
        yield f'<path d="M{x(size):.0f} {TOP}V{HEIGHT - BOTTOM}" stroke="#ddd"/>'
        yield text(x(size), HEIGHT - BOTTOM + 14, size_label(size))
    for index, (name, points) in enumerate(series.items()):
        path = " ".join(f"{x(size):.1f},{y(value):.1f}" for size, value in sorted(points.items()))
        yield f'<polyline points="{path}" fill="none" stroke="{COLOURS[index]}" stroke-width="{1.5 if index else 2.5}"/>'
        yield text(LEFT + 90 * index, 40, name, "start", COLOURS[index])


def figure(panels):
    """panels: {title: series}, side by side."""
    lines = [f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH * len(panels)}" height="{HEIGHT}" '
             'font-family="sans-serif" font-size="12">', '<rect width="100%" height="100%" fill="#fff"/>']
    for index, (title, series) in enumerate(panels.items()):
        lines += [f'<g transform="translate({WIDTH * index})">', *panel(title, series), "</g>"]
    return "\n".join([*lines, "</svg>", ""])
