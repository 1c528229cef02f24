import io

import pytest
from PIL import Image

from covey.batching.folders import read_folder
from covey_core.errors import BadRequest
from covey_toolkit.photo_files import small_copy
from covey_toolkit.photos import as_jpeg, metadata_of
from covey_toolkit.xmp import write_keywords
from tests.drawing import raw_file

RDF = '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">{}</rdf:RDF>'
DC = 'xmlns:dc="http://purl.org/dc/elements/1.1/"'


def jpeg(size, **options):
    out = io.BytesIO()
    Image.new("RGB", size, "red").save(out, "JPEG", **options)
    return out.getvalue()


@pytest.mark.parametrize(
    ("preview", "orientation", "size"),
    [((600, 400), 1, (600, 400)), ((600, 400), 6, (400, 600)), ((160, 120), 1, (64, 48)), (None, 8, (48, 64))],
)
def test_a_raw_file_gives_its_preview_upright_and_is_developed_if_that_is_too_small(
    tmp_path, preview, orientation, size
):
    (tmp_path / "a.dng").write_bytes(raw_file(preview and jpeg(preview), orientation))
    copy = small_copy(tmp_path / "a.dng")
    assert (Image.open(io.BytesIO(copy)).size, metadata_of(copy).camera) == (size, "Any One")


@pytest.mark.parametrize("data", [b"", b"no photo", raw_file(jpeg((600, 400)))[:5000]], ids=["empty", "text", "cut"])
def test_a_damaged_raw_file_is_refused_with_the_cause(tmp_path, data):
    (tmp_path / "a.nef").write_bytes(data)
    with pytest.raises(BadRequest, match="RAW file is damaged"):
        small_copy(tmp_path / "a.nef")


@pytest.mark.parametrize(("degrees", "position"), [((51, 30, 36), (-51.51, -51.51)), ((0, 0, 0), None)])
def test_a_position_reaches_the_fleet_but_not_a_language_model(tmp_path, degrees, position):
    exif = Image.Exif()
    exif.get_ifd(0x8825).update({1: "S", 2: degrees, 3: "W", 4: degrees})
    (tmp_path / "a.jpg").write_bytes(jpeg((32, 32), exif=exif))
    copy = small_copy(tmp_path / "a.jpg")
    assert (metadata_of(copy).position, metadata_of(as_jpeg(copy, 32)).position) == (position, None)


def test_a_raw_file_counts_once_with_its_jpeg_but_not_with_a_namesake_elsewhere(tmp_path):
    for name in ("x/a.CR3", "x/A.jpg", "x/a.xmp", "y/a.CR3", "y/a.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert list(read_folder(tmp_path).photos) == ["./x/A.jpg", "./y/a.CR3", "./y/a.png"]


@pytest.mark.parametrize(
    "description",
    [
        f'<rdf:Description {DC} dc:subject="Rook"/>',
        f"<rdf:Description {DC}><dc:subject>Rook</dc:subject></rdf:Description>",
        f"<rdf:Description {DC}><dc:subject><rdf:Seq><rdf:li>Rook</rdf:li></rdf:Seq></dc:subject></rdf:Description>",
    ],
)
def test_a_persons_keyword_and_the_rest_of_a_sidecar_stay_when_coveys_are_replaced(tmp_path, description):
    sidecar = tmp_path / "a.xmp"
    sidecar.write_text(
        f'<?xpacket begin="" id="x"?>{RDF.format(f"<!-- é -->{description}")}<?xpacket end="w"?>', "utf-8"
    )
    write_keywords(sidecar, ["Rook", "Jackdaw"])
    write_keywords(sidecar, ["Raven & <co>"])
    text = sidecar.read_text("utf-8")
    assert [text.count(each) for each in (">Rook<", "Jackdaw", "Raven &amp; &lt;co&gt;", "é", "xpacket")] == [
        1,
        0,
        2,
        1,
        2,
    ]


@pytest.mark.parametrize("content", [b"<x:xmpmeta", b"<notes/>"])
def test_a_sidecar_that_cannot_be_read_is_left_as_it_is(tmp_path, content):
    (tmp_path / "a.xmp").write_bytes(content)
    with pytest.raises(BadRequest, match="left as it is"):
        write_keywords(tmp_path / "a.xmp", ["Rook"])
    assert (tmp_path / "a.xmp").read_bytes() == content
