"""A progress bar that shows only on a terminal."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm

from corrobot.terminal import say


@contextmanager
def progress(label: str) -> Iterator[tuple[Callable[[float], None], Callable[[str], None]]]:
    """Gives one function that advances the bar by a share of the whole, and one that says a line above it."""
    layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}"
    with tqdm(desc=label, total=1.0, disable=None, leave=False, bar_format=layout) as bar:

        def advance(share: float) -> None:
            bar.update(max(min(share, 0.999 - bar.n), 0.0))

        def tell(message: str) -> None:
            bar.clear()
            say(message)

        yield advance, tell
