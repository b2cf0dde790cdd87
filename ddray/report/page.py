"""Self-contained HTML pages. A template extends `base.html` and imports `macros.html`."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from ddray.wording import percent, printable


def render_page(template: str, **context: Any) -> str:
    environment = Environment(
        loader=PackageLoader("ddray.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"percent": percent, "printable": printable}
    page = environment.get_template(template).render(context)
    # As ASCII, the page survives a shell that redirects it to a file in some other encoding.
    return page.encode("ascii", "xmlcharrefreplace").decode()
