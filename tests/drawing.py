"""Pictures for the tests: patterns that a real encoder tells apart, and a camera's RAW file."""

import io
import random
import struct

from PIL import Image, ImageDraw

SIDE = 400


def drawn(pattern, seed):
    """A JPEG of `stripes`, `dots`, `checks` or `rings`. The seed varies its colours, size and angle."""
    chance = random.Random(f"{pattern} {seed}")
    step = chance.randint(36, 60)
    picture = Image.new("RGB", (2 * SIDE, 2 * SIDE), tuple(chance.randint(170, 255) for _ in range(3)))
    ink, draw = tuple(chance.randint(0, 110) for _ in range(3)), ImageDraw.Draw(picture)
    for x in range(0, 2 * SIDE, step):
        if pattern == "stripes":
            draw.rectangle([x, 0, x + step // 2, 2 * SIDE], ink)
        elif pattern == "rings":
            draw.circle((SIDE, SIDE), x, outline=ink, width=step // 3)
        for y in range(0, 2 * SIDE, step):
            if pattern == "dots":
                draw.circle((x, y), step // 4, ink)
            elif pattern == "checks" and (x + y) // step % 2:
                draw.rectangle([x, y, x + step, y + step], ink)
    out = io.BytesIO()
    picture.rotate(chance.uniform(-15, 15)).crop([SIDE // 2] * 2 + [3 * SIDE // 2] * 2).save(out, "JPEG")
    return out.getvalue()


def raw_file(preview=None, orientation=1):
    """A DNG with an even grey sensor of 128 by 96, and this JPEG as its preview."""
    pixels = struct.pack("<H", 20_000) * 128 * 96
    payload = pixels + (preview or b"")

    def directory(tags):
        entries = [
            struct.pack("<HHI", tag, kind, count) + value.ljust(4, b"\0") for tag, kind, count, value in sorted(tags)
        ]
        return struct.pack("<H", len(tags)) + b"".join(entries) + bytes(4)

    def numbers(values):
        return [(tag, 4, 1, struct.pack("<I", value)) for tag, value in values.items()]

    def shorts(values):
        return [(tag, 3, 1, struct.pack("<H", value)) for tag, value in values.items()]

    sensor = numbers({254: 0, 256: 128, 257: 96, 273: 8, 278: 96, 279: len(pixels)})
    sensor += shorts({258: 16, 259: 1, 262: 32803, 277: 1})
    sensor += [(33421, 3, 2, struct.pack("<HH", 2, 2)), (33422, 1, 4, bytes([0, 1, 1, 2]))]
    marks = [(50706, 1, 4, bytes([1, 4, 0, 0])), (271, 2, 4, b"Any"), (272, 2, 4, b"One"), *shorts({274: orientation})]
    payload += bytes(len(payload) % 2)
    if preview is None:
        return b"II*\0" + struct.pack("<I", 8 + len(payload)) + payload + directory(sensor + marks)
    width, height = Image.open(io.BytesIO(preview)).size
    first = numbers({254: 1, 256: width, 257: height, 273: 8 + len(pixels), 278: height, 279: len(preview)})
    first += shorts({258: 8, 259: 7, 262: 6, 277: 3}) + numbers({330: 8 + len(payload)})
    payload += directory(sensor)
    return b"II*\0" + struct.pack("<I", 8 + len(payload)) + payload + directory(first + marks)
