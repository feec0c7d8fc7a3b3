"""The report of the run so far, as Python and notebooks display it."""

from __future__ import annotations

import html

# The page's script may run, but it gets no access to the notebook around it.
_INLINE = """\
<iframe title="vramprof report" sandbox="allow-scripts allow-downloads" srcdoc="{page}" \
style="width: 100%; height: 1000px; border: 0"></iframe>
<details><summary>The summary as text</summary><pre>{text}</pre></details>"""


class Report:
    """What vramprof knew at one moment. A notebook displays it as a page, and print() as text."""

    def __init__(self, text: str, page: str | None = None) -> None:
        self.text = text
        """The summary that vramprof would print if the run ended now."""
        self.html = page
        """The whole HTML report, or None if the program is not traced."""

    def __repr__(self) -> str:
        return self.text.rstrip("\n")

    def _repr_html_(self) -> str | None:
        if self.html is None:
            return None
        return _INLINE.format(page=html.escape(self.html), text=html.escape(self.text))
