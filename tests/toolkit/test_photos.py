import io

import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageOps

from covey_core.errors import BadRequest
from covey_toolkit.photos import MAX_BYTES, as_jpeg, check_photo, metadata_of, open_photo

pillow_heif.register_heif_opener()

FORMATS = ["JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "HEIF"]


def taken_at(data):
    return metadata_of(data).as_data()["taken_at"]


def saved(image, format="PNG", **options):
    out = io.BytesIO()
    image.save(out, format, **options)
    return out.getvalue()


def noise():
    return Image.fromarray(np.random.default_rng(1).integers(0, 256, (120, 160, 3), dtype=np.uint8))


def red_corner():
    image = Image.new("RGB", (64, 32), "blue")
    image.paste("red", (0, 0, 32, 16))
    return image


def difference(first, second):
    return np.abs(np.asarray(first, dtype=float) - np.asarray(second, dtype=float)).mean()


def camera_exif(time, offset=None):
    exif = Image.Exif()
    exif[0x0112] = 6
    exif.get_ifd(0x8825)[1] = "N"
    exif.get_ifd(0x8769).update({0x9003: time} | ({0x9011: offset} if offset else {}))
    return exif.tobytes()


@pytest.mark.parametrize("format", FORMATS)
def test_a_whole_photo_is_accepted_and_a_truncated_one_refused(format):
    data = saved(noise(), format)
    assert check_photo(data) == f"image/{format.lower().replace('heif', 'heic')}"
    with pytest.raises(BadRequest, match=r"truncated|cut short") as refusal:
        check_photo(data[: len(data) * 2 // 3])
    assert refusal.value.status == 422


@pytest.mark.parametrize(
    ("data", "cause"), [(b"", "empty"), (b"<html>", "not an image"), (b"%!PS-Adobe-3.0 EPSF-3.0\n", "not an image")]
)
def test_what_is_no_photo_is_refused_with_its_cause(data, cause):
    with pytest.raises(BadRequest, match=cause) as refusal:
        check_photo(data)
    assert refusal.value.status == 422


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_the_limits_are_25_megabytes_and_100_megapixels():
    assert check_photo(saved(Image.new("1", (10_000, 10_000)))) == "image/png"
    for data, limit in [
        (saved(noise(), "JPEG") + bytes(MAX_BYTES), "25 MB"),
        (saved(Image.new("1", (10_001, 10_000))), "100 megapixels"),
        (saved(Image.new("1", (15_000, 15_000))), "100 megapixels"),
    ]:
        with pytest.raises(BadRequest, match=limit) as refusal:
            check_photo(data)
        assert refusal.value.status == 413


def test_a_png_whose_profile_is_damaged_is_read_without_it():
    data = saved(red_corner(), icc_profile=b"profile").replace(b"ICC Profile", b"ICC Prof1le")
    assert check_photo(data) == "image/png"
    assert difference(open_photo(data), red_corner()) == 0


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "HEIF", "AVIF"])
def test_a_photo_taken_sideways_is_turned_upright_once(format):
    exif = Image.Exif()
    exif[0x0112] = 6
    data = saved(red_corner().rotate(90, expand=True), format, exif=exif.tobytes())
    assert difference(open_photo(data), red_corner()) < 12
    assert difference(open_photo(as_jpeg(data, 100)), red_corner()) < 12


@pytest.mark.parametrize(
    ("image", "format", "colour"),
    [
        (Image.new("I;16", (8, 8), 40_000), "PNG", (156, 156, 156)),
        (Image.new("I;16", (8, 8), 3_000), "TIFF", (187, 187, 187)),
        (Image.new("F", (8, 8), 0.5), "TIFF", (128, 128, 128)),
        (Image.new("CMYK", (8, 8), (0, 255, 255, 0)), "JPEG", (255, 0, 0)),
        (Image.new("RGBA", (8, 8), (0, 0, 0, 0)), "PNG", (255, 255, 255)),
        (Image.new("RGBA", (8, 8), (0, 0, 0, 0)), "GIF", (255, 255, 255)),
        (Image.new("LA", (8, 8), (0, 128)), "PNG", (127, 127, 127)),
    ],
)
def test_tones_are_as_a_viewer_shows_them(image, format, colour):
    assert open_photo(saved(image, format)).getpixel((4, 4)) == pytest.approx(colour, abs=2)


def test_damaged_metadata_does_not_spoil_a_photo():
    data = saved(red_corner(), "JPEG", exif=b"Exif\0\0rubbish", icc_profile=b"rubbish")
    assert difference(open_photo(data), red_corner()) < 12
    assert taken_at(data) is None


@pytest.mark.parametrize("format", ["JPEG", "PNG", "HEIF"])
@pytest.mark.parametrize(
    ("time", "offset", "expected"),
    [
        ("2024:05:06 07:08:09", None, "2024-05-06T07:08:09"),
        ("2024:05:06 07:08:09", "-05:00", "2024-05-06T07:08:09-05:00"),
        ("2024:05:06 07:08:09", "   :  ", "2024-05-06T07:08:09"),
        ("0000:00:00 00:00:00", None, None),
    ],
)
def test_a_scaled_copy_keeps_the_time_and_drops_the_place(format, time, offset, expected):
    data = saved(red_corner(), format, exif=camera_exif(time, offset))
    small = as_jpeg(data, 16)
    assert taken_at(data) == taken_at(small) == expected
    copy = Image.open(io.BytesIO(small))
    assert (copy.format, copy.size) == ("JPEG", (8, 16))
    assert set(copy.getexif()) <= {0x8769}


def test_real_files_of_every_format_are_read(shared_data):
    paths = [path for path in (shared_data / "image-formats").iterdir() if path.suffix not in (".txt", ".csv")]
    assert len(paths) > 40
    for path in paths:
        assert check_photo(path.read_bytes()).startswith("image/")
        picture = open_photo(path.read_bytes(), 256)
        darkest, lightest = ImageOps.grayscale(picture).getextrema()
        assert picture.mode == "RGB", path.name
        assert lightest - darkest > 30, path.name


def test_real_copies_of_one_picture_come_out_alike(shared_data):
    folder = shared_data / "image-formats"
    original = open_photo((folder / "hopper.png").read_bytes())
    for path in {*folder.glob("hopper*")} - {folder / "hopper_gray.jpg"}:
        assert difference(open_photo(path.read_bytes()), original) < 12, path.name
