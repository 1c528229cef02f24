"""When, where and with what a photo was taken, from its EXIF block and back into one."""

from contextlib import suppress
from dataclasses import dataclass, fields
from datetime import datetime
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    from PIL.Image import Exif

_MAKE, _MODEL, _EXIF_IFD, _GPS_IFD = 0x010F, 0x0110, 0x8769, 0x8825
_DATE_TIME_ORIGINAL, _DATE_TIME_DIGITIZED, _OFFSET_TIME_ORIGINAL = 0x9003, 0x9004, 0x9011
_LATITUDE_SIDE, _LATITUDE, _LONGITUDE_SIDE, _LONGITUDE = 1, 2, 3, 4
_LONGEST_NAME = 100


@dataclass(frozen=True)
class Metadata:
    taken: datetime | None = None
    """By the camera's clock, with an offset only if the camera noted one."""
    position: tuple[float, float] | None = None
    """Degrees north and east."""
    camera: str | None = None

    @classmethod
    def of(cls, exif: "Exif") -> Self:
        return cls(_taken(exif), _position(exif), _camera(exif))

    def __or__(self, other: "Metadata") -> "Metadata":
        """With the other's facts for those that it lacks."""
        return Metadata(*(getattr(self, each.name) or getattr(other, each.name) for each in fields(self)))

    def as_data(self) -> dict[str, Any]:
        latitude, longitude = self.position or (None, None)
        taken_at = self.taken.isoformat() if self.taken else None
        return {"taken_at": taken_at, "latitude": latitude, "longitude": longitude, "camera": self.camera}

    def as_exif(self) -> "Exif":
        from PIL.Image import Exif

        exif = Exif()
        if self.taken:
            details = exif.get_ifd(_EXIF_IFD)
            details[_DATE_TIME_ORIGINAL] = self.taken.strftime("%Y:%m:%d %H:%M:%S")
            if self.taken.tzinfo:
                details[_OFFSET_TIME_ORIGINAL] = self.taken.isoformat()[-6:]
        if self.position:
            north, east = self.position
            gps = exif.get_ifd(_GPS_IFD)
            gps[_LATITUDE_SIDE], gps[_LATITUDE] = "NS"[north < 0], (abs(north), 0.0, 0.0)
            gps[_LONGITUDE_SIDE], gps[_LONGITUDE] = "EW"[east < 0], (abs(east), 0.0, 0.0)
        if self.camera:
            exif[_MODEL] = self.camera
        return exif


def _text(value: object) -> str:
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value or "")
    return text.partition("\0")[0].strip()


def _taken(exif: "Exif") -> datetime | None:
    details = {**exif, **exif.get_ifd(_EXIF_IFD)}
    written = _text(details.get(_DATE_TIME_ORIGINAL) or details.get(_DATE_TIME_DIGITIZED))
    offset = _text(details.get(_OFFSET_TIME_ORIGINAL))
    for text, form in ((written + offset, "%Y:%m:%d %H:%M:%S%z"), (written, "%Y:%m:%d %H:%M:%S")):
        with suppress(ValueError):
            return datetime.strptime(text, form)
    return None


def _position(exif: "Exif") -> tuple[float, float] | None:
    """A receiver with no fix writes zeros, or divides by them."""
    gps = exif.get_ifd(_GPS_IFD)
    try:
        north, east = (sum(float(part) / 60**n for n, part in enumerate(gps[tag])) for tag in (_LATITUDE, _LONGITUDE))
    except (KeyError, TypeError, ValueError, ZeroDivisionError):
        return None
    north *= -1 if _text(gps.get(_LATITUDE_SIDE)) == "S" else 1
    east *= -1 if _text(gps.get(_LONGITUDE_SIDE)) == "W" else 1
    is_real = abs(north) <= 90 and abs(east) <= 180 and (north, east) != (0, 0)
    return (round(north, 6), round(east, 6)) if is_real else None


def _camera(exif: "Exif") -> str | None:
    """Many models start with their maker's name."""
    make, model = _text(exif.get(_MAKE)), _text(exif.get(_MODEL))
    has_make = model.lower().startswith(make.partition(" ")[0].lower())
    return (model if has_make else f"{make} {model}").strip()[:_LONGEST_NAME] or None
