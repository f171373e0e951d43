"""The report as its reader meets it: in Chromium, on a phone, at a desk, on paper and in a notebook."""

import io
import re
from itertools import combinations

import numpy as np
import pypdfium2
import pytest
from PIL import Image

from lookdown.conclusions.verdict import verdict
from lookdown.reports import contact_sheet, panels
from tests.conclusions import made_up
from tests.conclusions.test_ladder import rung
from tests.reports.browser import opened
from tests.reports.conftest import MARKUP

PHONE, DESKTOP = (360, 640), (1280, 720)
A4_INSIDE_MARGINS = 703, 1016
STICKING_OUT = """() => [...document.querySelectorAll("body *:not(svg *)")]
    .filter(each => each.checkVisibility() && each.getBoundingClientRect().right > innerWidth + 1
        && !(matchMedia("screen").matches && each.closest(".scroll table")))
    .map(each => each.outerHTML.slice(0, 80))"""
BAD_LETTERING = """() => [...document.querySelectorAll("svg.plot")].flatMap(plot => {
    const frame = plot.getBoundingClientRect(), zoom = frame.width / plot.viewBox.baseVal.width;
    const texts = [...plot.querySelectorAll("text")], box = text => text.getBoundingClientRect();
    const shared = (a, b) => Math.min(Math.min(a.right, b.right) - Math.max(a.left, b.left),
                                      Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top));
    const out = a => Math.max(frame.left - a.left, a.right - frame.right,
                              frame.top - a.top, a.bottom - frame.bottom);
    return texts.flatMap((text, n) => [
        parseFloat(getComputedStyle(text).fontSize) * zoom < 10 && "small",
        out(box(text)) > 1 && "cut off",
        texts.slice(n + 1).some(other => shared(box(text), box(other)) > 3) && "overlaps",
    ].filter(Boolean).map(fault => `${fault}: ${text.textContent}`));
})"""


def check_layout(page):
    # A phone has room for the answer and its chart. The picture and the advice follow on the next screen.
    later = 2 if page.viewport_size["width"] == PHONE[0] else 1
    for part, screens in {".headline": 1, "figure :is(svg, img)": 1, ".next": later}.items():
        box = page.locator(f".opening {part}").first.bounding_box()
        assert box["height"] > 15 and box["y"] + box["height"] <= screens * page.viewport_size["height"], part
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert page.evaluate(STICKING_OUT) == []
    assert page.locator("svg.plot").count() and page.evaluate(BAD_LETTERING) == []
    assert page.evaluate("[...document.images].every(image => image.naturalWidth)")


def check_screens(browser, run):
    """Gives the first screen's headline and next step."""
    with opened(browser, run.report, PHONE) as page:
        check_layout(page)
        page.set_viewport_size({"width": DESKTOP[0], "height": DESKTOP[1]})
        check_layout(page)
        return [page.locator(f".opening {part}").first.inner_text() for part in (".headline", ".next")]


def test_the_first_screen_has_the_verdict_a_picture_and_the_next_step(browser, study):
    headline, step = check_screens(browser, study)
    assert study.verdict["headline"] in headline and study.verdict["next_step"].replace("`", "") in step


def test_the_longest_verdict_fits_the_first_screen(browser, study, redrawn):
    sizes = {"0.9x0.58m": 0.1, "1.22m": 0.32, "2x1.3m": 0.57, "3.1x1.4m": 0.9}
    ladder = [rung(size, lost, lost / 2) for size, lost in sizes.items()]
    beside = [rung("3.2x0.2m", 0.6, 0.3, placement="strips"), rung("1.22m", 0.35, 0.3, placement="ground")]
    longest = verdict([*ladder, *beside], [], made_up.basis()).as_json()
    in_video = (
        "Those figures are for one image. Tracking over 3 seconds may help, going by a small sample: 35% are "
        "never tracked (the true share is likely 20% to 60%)."
    )
    longest["details"].append({"topic": "In video", "text": in_video})

    def lengthen(results, _):
        results["verdict"] |= {key: longest[key] for key in ("headline", "details", "next_step", "ladder")}
        results["title"] = "Patch audit of vehicles-yolo11n-best.pt"
        results["study"]["sections"] = ["verdict", "ladder"]

    assert "hides 6 in 10 cars" in check_screens(browser, redrawn(study, lengthen))[0]


def test_a_defence_and_a_field_test_open_in_the_same_way(browser, study, field, redrawn):
    hardening = redrawn(study, lambda results, _: results["study"].update(sections=["defence"]))
    assert study.results["defences"]["smoothed"]["headline"] in check_screens(browser, hardening)[0]
    assert "Inconclusive" in check_screens(browser, field)[0]


def test_27_patches_on_the_least_compressible_imagery_stay_under_10_mb(browser, study, redrawn):
    def enlarge(results, folder):
        noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (512, 512, 3), np.uint8))
        trial = results["trials"][0]
        patch = results["patches"][trial["patch"]]
        noise.crop((0, 0, 192, 192)).save(folder / patch["file"])
        trial["examples"]["scenes"] = trial["examples"]["scenes"][:1] * 3
        for view in (trial["examples"]["scenes"][0][moment] for moment in ("before", "after")):
            noise.save(folder / trial["examples"]["folder"] / view["file"], quality=90, subsampling=0)
            view["wrong"] = [[10.5, 20.5, 30.5, 40.5]] * 100
        results["patches"] = {f"grid opacity=0.5 texture_px={n}": patch for n in range(27)}
        results["trials"] = [trial | {"patch": name} for name in results["patches"]]
        results["study"]["sections"] = ["gallery", "patch-finding", "size-and-opacity", "examples", "losses"]

    run = redrawn(study, enlarge)
    assert 5e6 < run.report.stat().st_size < 10e6
    assert run.report.read_text().count("data:image/jpeg") == 2 * (27 * 3 + 1)
    check_screens(browser, run)


def test_names_stay_text_in_the_page_and_its_plots(browser, study, field, redrawn):
    def rename(results, _):
        results["data"]["other"]["classes"] = [f"Class {MARKUP}", "caf\udce9"]
        results["trials"][0]["examples"]["scenes"][0]["scene"] = f'File "{MARKUP}'
        results["study"]["sections"] = ["examples", "patch-finding", "stealth", "relative-losses", "envelope"]
        (start,) = results["patches"]["corner"]["starts"]
        for terms in (start["before"], *start["curve"]):
            terms |= {f"detector/{name}": 1.0 for name in (f"_Loss {MARKUP}", "車\n\udce9")}

    with opened(browser, redrawn(study, rename).report, PHONE) as page:
        assert page.title() == f"Study {MARKUP}"
        text = page.inner_text("body")
        for name in ("Study ", "Data ", "=Detector ", "_Finder ", "@Patch ", "+Sweep ", "Class ", 'File "'):
            assert name + MARKUP in text
        lettering = "".join("".join(page.locator("svg.plot text").all_text_contents()).split())
        for name in (f"@Patch {MARKUP}", f"_Finder {MARKUP}", f"_Loss {MARKUP}", "車\\n\\udce9"):
            assert name.replace(" ", "") in lettering
        assert "caf\\udce9" in text and not page.locator("script, img:not([src^=data])").count()
    with opened(browser, field.report, PHONE) as page:
        assert f"=Photo {MARKUP}.jpg" in page.inner_text("body")


@pytest.mark.parametrize(
    ("kind", "wanted"),
    [("study", ["1.2x", "Recall", "IoU 0.5", "Environment"]), ("field", ["Altitude, ft", "Settings"])],
)
def test_nothing_is_cut_off_on_paper(browser, request, kind, wanted):
    with opened(browser, request.getfixturevalue(kind).report, A4_INSIDE_MARGINS) as page:
        page.emulate_media(media="print")
        assert page.evaluate(STICKING_OUT) == []
        assert page.evaluate(
            "[...document.querySelectorAll('th, td')].every(c => c.scrollWidth <= c.clientWidth)"
        )
        assert page.locator("details:not(.screen-only) table").first.is_visible()
        with pypdfium2.PdfDocument(page.pdf(format="A4")) as document:
            sheets = [" ".join(sheet.get_textpage().get_text_bounded().split()) for sheet in document]
    assert re.search("Next:|What to do:", sheets[0]) and all(sheets)
    assert [text for text in wanted if text not in " ".join(sheets)] == []


def test_a_notebook_shows_the_report_and_its_links_stay_inside_it(browser, study, tmp_path):
    (tmp_path / "notebook.html").write_text(f"<meta charset=utf-8><h1>Notebook</h1>{study._repr_html_()}")
    with opened(browser, tmp_path / "notebook.html", DESKTOP) as page:
        inside = page.frame_locator("iframe")
        assert study.verdict["headline"] in inside.locator(".opening .headline").first.inner_text()
        inside.get_by_role("link", name="Method").click()
        assert inside.locator("#method:target").bounding_box()["y"] < 900
        assert page.locator("h1").all_inner_texts() == ["Notebook"]


def test_colour_blind_readers_can_tell_the_colours_apart(browser, field):
    palettes = [
        [f'<p class={kind} style="background:var(--box)">' for kind in ("correct", "wrong", "missed")],
        *([f'<p style="background:{c}">' for c in each.COLOURS] for each in (panels, contact_sheet)),
    ]
    with opened(browser, field.report, (10, 200)) as page:
        page.add_style_tag(content="body, p { margin: 0; padding: 0 } p { height: 10px }")
        page.evaluate("html => document.body.innerHTML = html", "".join(map("".join, palettes)))
        session = page.context.new_cdp_session(page)
        for sight in ("none", "protanopia", "deuteranopia", "tritanopia"):
            session.send("Emulation.setEmulatedVisionDeficiency", {"type": sight})
            seen = Image.open(io.BytesIO(page.screenshot())).convert("RGB").convert("LAB")
            colours = (np.divide(seen.getpixel((5, y)), [2.55, 1, 1]) for y in range(5, 200, 10))
            for palette in palettes:
                pairs = combinations([next(colours) for _ in palette], 2)
                # CIE's 1976 distance, in which 2 can just be seen.
                assert min(np.linalg.norm(a - b) for a, b in pairs) > 20, (sight, palette)
