"""The colours of plots: our own, and those that the option `colors` asks for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lowdim.errors import InvalidOption, listed, quoted, unknown
from lowdim.labels import lookup


def _hex(digits: str) -> list[str]:
    return [f"#{colour.upper()}" for colour in digits.split()]


# Okabe and Ito's colour-blind-safe colours, with a wine red and a grey for their yellow and black.
OKABE_ITO = _hex("0072b2 e69f00 009e73 cc79a7 56b4e9 d55e00 882255 666666")
# Each later one is the farthest in CIELAB from all before it, among those that show on both white and black.
USUAL = OKABE_ITO + _hex(
    "88cc33 8855dd 776600 ff3366 ffaa88 008800 ff88ff dd2299 aa5544 aacc88 9999ff 00dd88 22ddcc 008899 999900 775599 "
    "778855 ccbbee cc2222 bb8844 0077ee cccc22 ff7766 aa22aa 8888bb ddbb66 ffaacc 227733 bb8877 66aa55 ff66aa bb3355"
)
BLUE, ALARM, MUTED, INK = OKABE_ITO[0], OKABE_ITO[5], "#AAAAAA", "#333333"
PALETTES = {
    "okabe_ito": OKABE_ITO,
    "tableau10": _hex("4c78a8 f58518 e45756 72b7b2 54a24b eeca3b b279a2 ff9da6 9d755d bab0ac"),
    "set1": _hex("e41a1c 377eb8 4daf4a 984ea3 ff7f00 ffff33 a65628 f781bf 999999"),
    "set2": _hex("66c2a5 fc8d62 8da0cb e78ac3 a6d854 ffd92f e5c494 b3b3b3"),
    "dark2": _hex("1b9e77 d95f02 7570b3 e7298a 66a61e e6ab02 a6761d 666666"),
    "paired": _hex("a6cee3 1f78b4 b2df8a 33a02c fb9a99 e31a1c fdbf6f ff7f00 cab2d6 6a3d9a ffff99 b15928"),
}
RAMPS = {
    "viridis": _hex("440154 472d7b 3b528b 2c728e 21918c 28ae80 5ec962 addc30 fde725"),
    "magma": _hex("000004 1d1147 51127c 832681 b73779 e75263 fc8961 fec488 fcfdbf"),
    "plasma": _hex("0d0887 4c02a1 7e03a8 aa2395 cc4778 e66c5c f89540 fdc527 f0f921"),
    "blues": _hex("c6dbef 9ecae1 6baed6 4292c6 2171b5 08519c 08306b"),
    "greys": _hex("d9d9d9 bdbdbd 969696 737373 525252 252525 000000"),
    "redblue": _hex("b2182b d6604d f4a582 f7f7f7 92c5de 4393c3 2166ac"),
}
ORDERED = _hex("5b54c4 3181bd 1fa187 73c856 e8cf1c")  # Like viridis, without the ends that black and white hide.
SIGNED = [ALARM, "#FFFFFF", BLUE]

_NAMES = """
    aliceblue antiquewhite aqua aquamarine azure beige bisque black blanchedalmond blue blueviolet brown burlywood
    cadetblue chartreuse chocolate coral cornflowerblue cornsilk crimson cyan darkblue darkcyan darkgoldenrod
    darkgray darkgreen darkgrey darkkhaki darkmagenta darkolivegreen darkorange darkorchid darkred darksalmon
    darkseagreen darkslateblue darkslategray darkslategrey darkturquoise darkviolet deeppink deepskyblue dimgray
    dimgrey dodgerblue firebrick floralwhite forestgreen fuchsia gainsboro ghostwhite gold goldenrod gray green
    greenyellow grey honeydew hotpink indianred indigo ivory khaki lavender lavenderblush lawngreen lemonchiffon
    lightblue lightcoral lightcyan lightgoldenrodyellow lightgray lightgreen lightgrey lightpink lightsalmon
    lightseagreen lightskyblue lightslategray lightslategrey lightsteelblue lightyellow lime limegreen linen magenta
    maroon mediumaquamarine mediumblue mediumorchid mediumpurple mediumseagreen mediumslateblue mediumspringgreen
    mediumturquoise mediumvioletred midnightblue mintcream mistyrose moccasin navajowhite navy oldlace olive
    olivedrab orange orangered orchid palegoldenrod palegreen paleturquoise palevioletred papayawhip peachpuff peru
    pink plum powderblue purple rebeccapurple red rosybrown royalblue saddlebrown salmon sandybrown seagreen
    seashell sienna silver skyblue slateblue slategray slategrey snow springgreen steelblue tan teal thistle tomato
    turquoise violet wheat white whitesmoke yellow yellowgreen
"""
_NUMBER = r" *[0-9]{1,3}(\.[0-9]+)?"
_ALPHA = r", *(0?\.[0-9]+|0|1(\.0*)?)"
_COLOUR = re.compile(
    rf"#([0-9a-f]{{3,4}}|[0-9a-f]{{6}}|[0-9a-f]{{8}})|{'|'.join(_NAMES.split())}"
    rf"|rgb\({_NUMBER},{_NUMBER},{_NUMBER}\)|rgba\({_NUMBER},{_NUMBER},{_NUMBER}{_ALPHA}\)"
    rf"|hsl\({_NUMBER},{_NUMBER}%,{_NUMBER}%\)|hsla\({_NUMBER},{_NUMBER}%,{_NUMBER}%{_ALPHA}\)"
)


@dataclass(frozen=True)
class Palette:
    """What `colors` says: a list of colours, a ramp, or the colours of some groups. By default, nothing."""

    colours: Sequence[str] = ()
    is_ramp: bool = False
    by_group: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, choices: Sequence[str]) -> "Palette":
        """Read the option."""
        if len(choices) == 1 and (scheme := choices[0].lower()) in PALETTES | RAMPS:
            return cls((PALETTES | RAMPS)[scheme], scheme in RAMPS)
        items = [item for choice in choices for item in _items(choice)]
        if not any(":" in item for item in items):
            return cls([_colour(item) for item in items])
        if not all(":" in item for item in items):
            raise InvalidOption("colors mixes colours with GROUP:colour pairs. Give only one or the other.")
        pairs = [item.rpartition(":") for item in items]
        by_group = {group.strip(): _colour(colour) for group, _, colour in pairs}
        if len(by_group) < len(pairs):
            raise InvalidOption("colors names a group twice. Give each group one colour.")
        return cls(by_group=by_group)

    def for_groups(self, names: Sequence[str], usual: Sequence[str] = USUAL) -> list[str]:
        """Give each group a colour of its own."""
        if self.is_ramp:
            return along(self.colours, len(names))
        if 0 < len(self.colours) < len(names):
            raise InvalidOption(
                f"colors gives {len(self.colours)}, and the plot needs {len(names)}: for {listed(names)}. "
                "Give more, or a ramp such as viridis, or name some as GROUP:colour."
            )
        if -1 in (places := lookup(list(self.by_group), names)):
            raise unknown("group", list(self.by_group)[places.index(-1)], names)
        chosen = dict(zip(places, self.by_group.values(), strict=True))
        return [chosen.get(at, colour) for at, colour in enumerate((self.colours or usual)[: len(names)])]

    def for_numbers(self, usual: Sequence[str] = ORDERED) -> list[str]:
        """Give the colours that a scale of numbers passes through, from low to high."""
        if self.by_group or len(self.colours) == 1:
            raise InvalidOption("Here colour shows a number. Set colors to two or more, or to a ramp such as viridis.")
        return list(self.colours or usual)

    def signed_scale(self, limit: float) -> dict[str, Any]:
        """Give the Vega-Lite scale of numbers from −`limit` to `limit`."""
        stops = self.for_numbers(SIGNED)
        return {"domain": np.linspace(-limit, limit, len(stops)).tolist(), "range": stops, "interpolate": "lab"}


def along(ramp: Sequence[str], count: int) -> list[str]:
    """Give so many colours, evenly spaced along a ramp of hexadecimal ones."""
    stops = np.array([list(bytes.fromhex(colour[1:])) for colour in ramp])
    places = np.linspace(0, len(ramp) - 1, count)
    mixed = np.column_stack([np.interp(places, range(len(ramp)), channel) for channel in stops.T])
    return [f"#{bytes(colour).hex().upper()}" for colour in mixed.round().astype(np.uint8)]


def _items(choice: str) -> list[str]:
    """Split at the commas that end an item. Others are within `rgb(…)`, or within a group's name."""
    if ":" in choice:
        return [item.strip(",") for item in re.findall(r".+?:[^,:(]*(?:\([^():]*\))? *(?:,|$)|.+", choice)]
    return re.findall(r"[^,(]*\([^)]*\)?|[^,]+", choice) or [""]


def _colour(text: str) -> str:
    colour = text.strip().lower()
    if re.fullmatch("[0-9a-f]{6}", colour):  # In a URL, # would have to be escaped.
        return f"#{colour}"
    if not _COLOUR.fullmatch(colour):
        raise InvalidOption(
            f"colors has {quoted(text)}, which is no colour. Give CSS colours, such as teal, 1b9e77 or rgb(0,0,0), "
            f"or GROUP:colour pairs, or one scheme: {', '.join(PALETTES | RAMPS)}."
        )
    return colour
