"""Markdown tables on standard output."""


def percent(share, digits=0):
    return "" if share is None else f"{100 * share:.{digits}f}%"


def seconds(value):
    return "" if value is None else f"{value:.1f} s"


def show(title, header, rows):
    print(f"\n### {title}\n")
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
