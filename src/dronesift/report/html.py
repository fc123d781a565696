"""Pages that open offline, on which whatever users wrote stays text."""

from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from dronesift.report import pages

_pages = Environment(
    loader=FileSystemLoader(pages.__path__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render(page: str, **values: Any) -> str:
    return _pages.get_template(page).render(values)
