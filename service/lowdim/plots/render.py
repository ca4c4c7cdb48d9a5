"""A spec as a picture, with no browser and no network."""

from typing import Any

from lowdim.plots.style import VEGA_LITE


def render(spec: bytes, format: str) -> bytes:
    """Give a Vega-Lite spec as an SVG, a PDF or a PNG."""
    import vl_convert

    settings: dict[str, Any] = {"vl_version": VEGA_LITE, "allowed_base_urls": []}
    if format == "svg":
        return vl_convert.vegalite_to_svg(spec.decode(), **settings).encode()
    if format == "pdf":
        return vl_convert.vegalite_to_pdf(spec.decode(), **settings)
    return vl_convert.vegalite_to_png(spec.decode(), scale=2, **settings)


def browser_bundle() -> bytes:
    """Give Vega, Vega-Lite and vega-embed for the explorer, in the versions that `render` uses."""
    import vl_convert

    return vl_convert.javascript_bundle(vl_version=VEGA_LITE).encode()  # type: ignore[call-arg]
