"""Plots as SVG: log-log curves against message size, and bars of leads."""
import math

COLOURS = ["#c0392b", "#2471a3", "#1e8449", "#7d3c98"]
WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM = 340, 280, 48, 14, 52, 34
WIN, LOSS = "#2471a3", "#c0392b"
BARS_WIDTH, BARS_LEFT, BARS_RIGHT, BARS_TOP, ROW = 720, 240, 50, 44, 18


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


def document(width, height, lines):
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" font-family="sans-serif" '
                      'font-size="12">', '<rect width="100%" height="100%" fill="#fff"/>', *lines, "</svg>", ""])


def figure(panels):
    """panels: {title: series}, side by side."""
    lines = []
    for index, (title, series) in enumerate(panels.items()):
        lines += [f'<g transform="translate({WIDTH * index})">', *panel(title, series), "</g>"]
    return document(WIDTH * len(panels), HEIGHT, lines)


def bars(title, groups):
    """groups: {name: {label: lead or None}}. Bars start at 1 on a log scale, so half as fast is as long as twice as fast."""
    powers = [math.log2(lead) for leads in groups.values() for lead in leads.values() if lead]
    low, high = math.floor(min([-0.5, *powers]) - 0.4), math.ceil(max([1, *powers]))

    def x(lead):
        return BARS_LEFT + (math.log2(lead) - low) / (high - low) * (BARS_WIDTH - BARS_LEFT - BARS_RIGHT)

    rows, y = [], BARS_TOP
    for name, leads in groups.items():
        rows.append(text(10, y + 13, name, "start"))
        for label, lead in leads.items():
            rows.append(text(BARS_LEFT - 10, y + 13, label, "end", "#555"))
            if not lead:
                rows.append(text(x(1) + 5, y + 13, "no figure", "start", "#555"))
            else:
                colour, anchor, gap = (WIN, "start", 5) if lead >= 1 else (LOSS, "end", -5)
                rows += [f'<path d="M{x(1):.1f} {y + ROW / 2}H{x(lead):.1f}" stroke="{colour}" stroke-width="{ROW - 4}"/>',
                         text(x(lead) + gap, y + 13, f"{lead:.2f}" if lead < 10 else f"{lead:.0f}", anchor, colour)]
            y += ROW
        y += ROW // 2
    grid = []
    for lead in (2.0 ** power for power in range(low, high + 1)):
        grid += [f'<path d="M{x(lead):.1f} {BARS_TOP - 4}V{y}" stroke="#e5e5e5"/>', text(x(lead), y + 14, f"{lead:g}")]
    return document(BARS_WIDTH, y + 24, [
        text(BARS_WIDTH / 2, 16, title), text(x(1) - 6, BARS_TOP - 8, "slower", "end", LOSS),
        text(x(1) + 6, BARS_TOP - 8, "faster", "start", WIN), *grid, *rows,
        f'<path d="M{x(1):.1f} {BARS_TOP - 18}V{y}" stroke="#222"/>'])
