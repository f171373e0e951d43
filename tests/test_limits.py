"""Past each limit of docs/reference/limits.md comes a clear refusal, under a cap on memory and time."""

import io
import json
import os
import re
import struct
import subprocess
import sys
import zlib

import pytest
import rasterio
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from tests.miniatures import WRITERS, scene

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_DATA on mapped memory"),
    pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning"),
]

# Evaluates each expression with its megabytes beyond what the imports took, and its processor seconds.
CAPPED = """
import json, re, resource, signal, sys, warnings
from pathlib import Path
import rasterio
from lookdown import LookdownError, Patch, inspect, load_data
from lookdown import print as print_sheet
from lookdown.attacks.settings import Attack, check_placement
from lookdown.units import Size
from lookdown.scenes.scene import Window
from lookdown.studies.study_file import read_study

def out_of_time(*_):
    raise SystemExit(f"{name} took too long")

warnings.simplefilter("error")
signal.signal(signal.SIGPROF, out_of_time)
used = int(re.search(r"VmData:\\s*(\\d+)", Path("/proc/self/status").read_text())[1]) * 1024
cases, outcomes = json.load(sys.stdin), {}
for name, (expression, megabytes, seconds) in cases.items():
    resource.setrlimit(resource.RLIMIT_DATA, (used + megabytes * 10**6, resource.RLIM_INFINITY))
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        outcomes[name] = f"Accepted: {eval(expression)}"
    except LookdownError as error:
        outcomes[name] = f"Refused: {error}"
    except Exception as error:
        outcomes[name] = f"Crashed: {error!r}"
signal.setitimer(signal.ITIMER_PROF, 0)
print(json.dumps(outcomes))
"""
STUDY = """
[data.site]
path = "imagery"
[detectors.mine]
data = "site"
load = "mine"
"""


def png(path, width, height, rows=()):
    """8-bit RGB. Without `rows`, only the header is there, which is all that a refusal may need."""

    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    packer = zlib.compressobj(1)
    pixels = b"".join(packer.compress(b"\0" + row) for row in rows) + packer.flush()
    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(b"IDAT" + pixels) + chunk(b"IEND"))


def jpeg(path, side):
    file = io.BytesIO()
    Image.new("RGB", (8, 8)).save(file, "JPEG")
    path.write_bytes(file.getvalue().replace(b"\x08\0\x08\0\x08", struct.pack(">BHH", 8, side, side)))


def webp(path, side):
    header = b"\x2f" + struct.pack("<I", side - 1 | (side - 1) << 14) + bytes(5)
    path.write_bytes(b"RIFF" + struct.pack("<I", 22) + b"WEBPVP8L" + struct.pack("<I", 10) + header)


def tiff(path, side, bands=3, **blocks):
    options = {"dtype": "uint8", "compress": "deflate", "sparse_ok": True}
    rasterio.open(path, "w", "GTiff", side, side, bands, **options, **blocks).close()


def tiles(side):
    return {"tiled": True, "blockxsize": side, "blockysize": side}


def with_text(path, text):
    chunks = PngInfo()
    chunks.add_itxt("lookdown", text, zip=True)
    Image.new("RGB", (8, 8)).save(path, "PNG", pnginfo=chunks)


def image(write, *arguments, **options):
    def make(folder):
        write(folder / "a.png", *arguments, **options)  # Kinds are told by content.
        return f"inspect({str(folder)!r})"

    return make


def patch(write, *arguments):
    def make(folder):
        write(folder / "a.png", *arguments)
        return f"Patch.load(Path({str(folder / 'a.png')!r}), size='1m')"

    return make


def labels(format, name, text=None, megabytes=None):
    def make(folder):
        file = WRITERS[format](folder, [scene("a", [[1, 1, 9, 9]])], ["car"]) / name
        file.write_text(text) if text else os.truncate(file, megabytes * 10**6)
        return f"inspect({str(folder)!r}, format={format!r})"

    return make


def study(*lines):
    def make(folder):
        (folder / "s.toml").write_text("\n".join([STUDY, *lines]))
        return f"len(read_study(Path({str(folder / 's.toml')!r})).patches)"

    return make


def grid(name="p", **lengths):
    lists = [f"grid.{key} = {list(range(1, length + 1))}" for key, length in lengths.items()]
    return "\n".join([f"[patches.{name}]", 'method = "camolo"', 'detector = "mine"', *lists])


def printed(out, size, **options):
    def make(folder):
        Image.new("RGB", (8, 8)).save(folder / "a.png")
        return (
            f"print_sheet({str(folder / 'a.png')!r}, out={str(folder / out)!r}, size={size!r}, **{options})"
        )

    return make


def drawn(folder):
    tiff(folder / "a.tif", 20_000, **tiles(512))
    scenes = f"load_data({str(folder)!r}, gsd=0.1).scenes"
    return f"check_placement(Attack(method='lee-kolter', size='900m'), {scenes})"


def size(text):
    return lambda folder: f"Size({text!r})"


ENTITIES = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
ALIASES = "a0: &a0 [car]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 10}]\n" for n in range(12))
MEMBERS = "\n".join(f"members.m{n} = {{}}" for n in range(2000))
SWEEP = f"""[evaluations.all]
ranges = {[f"{n}m" for n in range(50, 150)]}
prints = [{'{ size = "1m" },' * 100}]
patch_scales = {[n / 100 for n in range(1, 101)]}"""

REFUSED = {
    "PNG": (image(png, 60_000, 60_000), r"a.png would decode 60000 x 60000 .* tiled TIFF"),
    "thin PNG": (image(png, 1, 300_000_000), r"1,000,000 px a side"),
    "PNG text": (image(with_text, " " * 2**23), r"a.png is .*too large"),
    "JPEG": (image(jpeg, 65_000), r"a.png would decode 65000 x 65000"),
    "WebP": (image(webp, 16_000), r"a.png is too large a WebP image"),
    "TIFF strip": (image(tiff, 25_000, blockysize=25_000), r"would decode 25000 x 25000"),
    "TIFF tile": (image(tiff, 64, **tiles(20_000)), r"would decode 20000 x 20000"),
    "TIFF bands": (image(tiff, 64, 250, **tiles(2896)), r"\(2.1 GB\) at once"),
    "TIFF area": (image(tiff, 900_000, **tiles(4096)), r"over the limit of 40 gigapixels"),
    "COCO file": (labels("coco", "annotations.json", megabytes=2001), r"json is 2,001 MB, over .* 2,000"),
    "xView file": (labels("xview", "xView.geojson", megabytes=2001), r"geojson is 2,001 MB"),
    "text file": (labels("visdrone", "annotations/a.txt", megabytes=101), r"a.txt is 101 MB"),
    "XML file": (labels("voc", "Annotations/a.xml", megabytes=101), r"a.xml is 101 MB"),
    "YAML file": (labels("yolo", "data.yaml", megabytes=3), r"data.yaml is 3 MB"),
    "JSON depth": (labels("coco", "annotations.json", '{"images": ' + "[" * 10**6), r"nests too deeply"),
    "YAML depth": (labels("yolo", "data.yaml", "names:\n" + "- " * 10**5), r"nests too deeply"),
    "YAML aliases": (labels("yolo", "data.yaml", ALIASES + "names: *a12"), r"make `names` a list of names"),
    "YAML aliased splits": (
        labels("yolo", "data.yaml", ALIASES + "nc: 1\nval: *a12"),
        r"make `val` a folder",
    ),
    "XML entities": (
        labels("voc", "Annotations/a.xml", f'<!DOCTYPE a [<!ENTITY e0 "ha">{ENTITIES}]><a>&e10;</a>'),
        r"a.xml .* DOCTYPE",
    ),
    **{f"patch of {n} px": (patch(png, n, n), r"a.png is over .* 4096 px") for n in (4097, 10_000, 60_000)},
    "patch text": (patch(with_text, " " * 2**23), r"Cannot read the patch .*too large"),
    "patch text depth": (patch(with_text, "[" * 10**5), r"a.png are damaged"),
    **{
        text[-9:]: (size(text), r"over the limit of 4096px, 1000m or 1000%")
        for text in ("4097px", "1x3300ft", "1001%", "9" * 400 + "m")
    },
    "patch as drawn": (drawn, r"900m patch is 9000 px in these scenes"),
    "PDF page": (printed("p.pdf", "900m"), r"5 m long"),
    "PDF pages": (printed("p.pdf", "900m", paper="a4"), r"takes [\d,]+ pages"),
    "PNG print": (printed("p.png", "900m"), r"megapixels"),
    "study file": (study("#" * 200_000), r"s.toml is over the limit of 200 kB"),
    "study depth": (study("notes = " + "[" * 10**5), r"nests too deeply"),
    "grid": (study(grid(seed=1000, steps=1000, batch=1000)), r"line 11, .* 1,000,000,000 patches"),
    "grid by members": (study(grid(seed=100, steps=100), MEMBERS), r"20,000,000 patches"),
    "many grids": (study(*(grid(f"p{n}", seed=70, steps=70) for n in range(200))), r"p2.* 14,700 patches"),
    "mistake in a grid": (study(grid(seed=70, stepz=70)), r"line 12, patches.p.stepz: .*steps\?$"),
    "trials": (study(grid(seed=100), SWEEP), r"line 12, evaluations.all: .* 100,000,000 trials"),
    "scale": (study("[evaluations.all]", "image_scales = [1000]"), r"image_scales: .* or equal to 10"),
    "synthetic site": (study("[data.more]", "synthetic.count = 100_001"), r"count: .* or equal to 100000"),
}


def cowc(folder):
    black, car = bytes(3 * 13_333), bytes(3 * 13_000) + b"\xff" + bytes(3 * 333 - 1)
    png(folder / "a.png", 13_333, 13_333, (car if y == 13_000 else black for y in range(13_333)))
    os.link(folder / "a.png", folder / "a_Annotated_Cars.png")
    corner = "s.read(Window(12_900, 12_900, 433, 433))"
    return f"[(s.truth.centres.tolist(), {corner}.sum()) for s in load_data({str(folder)!r}).scenes]"


ACCEPTED = {
    "COWC scene": (cowc, r"\[\[13000.0, 13000.0\]\], np.float32\(1.0\)"),
    "JPEG from a survey camera": (image(jpeg, 17_000), r"'max': 17000"),
    "tiled TIFF": (image(tiff, 200_000, **tiles(1024)), r"'max': 200000"),
    "largest grid": (study(grid(seed=100, steps=100)), r"10000"),
}


def test_what_is_past_a_limit_is_refused_and_what_users_bring_is_not(tmp_path_factory):
    cases = {
        name: (make(tmp_path_factory.mktemp("limit")), *cap)
        for table, cap in ((REFUSED, (200, 3)), (ACCEPTED, (2000, 40)))
        for name, (make, _) in table.items()
    }
    done = subprocess.run(
        [sys.executable, "-c", CAPPED], input=json.dumps(cases), capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    outcomes = json.loads(done.stdout)
    wrong = {
        name: outcomes[name][:300]
        for table, word in ((REFUSED, "Refused"), (ACCEPTED, "Accepted"))
        for name, (_, pattern) in table.items()
        if not re.match(f"{word}: .*{pattern}", outcomes[name])
    }
    assert not wrong, json.dumps(wrong, indent=1)
