"""The report, in headless Chromium."""

import csv
import io
import shutil

import pytest

import polylm_torch
from polylm_torch.comparison import study
from tests.planted import ENGLISH, about, labelled_table, topic_model

playwright = pytest.importorskip("playwright.sync_api")
pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")

PHONE = {"width": 375, "height": 700}
HOSTILE = "</script><script>document.title='run'</script> {{ 7 * 7 }} <!-- 😍"


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        table = labelled_table(tmp_path_factory.mktemp("map") / "map.tsv", ENGLISH.split()[3:])
        mapped = polylm_torch.learn_map(topic_model(patch), table, language="en")
        rows = [
            (word, x, topic)
            for word in ("bank", "key")
            for topic in ("river", "money")
            for x in about(topic, word, 4, 7)
        ]
        yield mapped.teach(rows, language="en")


@pytest.fixture
def report(browser, model, tmp_path):
    """Opens that of a study. Any error in its scripts fails the test."""
    context = browser.new_context()
    context.set_default_timeout(10_000)
    errors = []

    def report(sources, words=("bank",), by=model, **options):
        by.usage(sources, words, language="en", html=tmp_path / "report.html", **options)
        page = context.new_page()
        page.on("pageerror", errors.append)
        page.goto((tmp_path / "report.html").as_uri())
        return page

    yield report
    context.close()
    assert not errors


def two_groups():
    return {"old": about("river", "bank", 60) + about("money", "bank", 20), "new": about("money", "bank", 19, seed=1)}


def documents(groups):
    """A share of `river` that rises with the groups."""
    rows = []
    for number, group in enumerate(groups):
        texts = about("river", "bank", 1 + number % 9, number) + about("money", "bank", 4, number)
        rows += ({"text": text, "when": group, "author": f"writer {index}"} for index, text in enumerate(texts))
    return rows


def far_from_all(model, n):
    music = about("music", "bank", 2 * n)
    return [text for text in music if not model.tag(text, words=["bank"], language="en")[0].sense][:n]


def texts(locator):
    return [" ".join(text.split()) for text in locator.all_inner_texts()]


def shares(page):
    return texts(page.locator(".share b"))


def lines(page):
    return page.locator("dialog .lines li")


def test_a_share_leads_to_all_its_occurrences_centred_on_the_word(report):
    page = report(two_groups())
    page.locator(".share").first.click()
    assert "60 of 99" in page.get_by_role("status").inner_text() and lines(page).count() == 50
    page.get_by_text("Show 10 more").click()
    assert lines(page).count() == 60 and all("river" in text for text in texts(page.locator("dialog summary")))
    middles = [
        box["x"] + box["width"] / 2 for box in (x.bounding_box() for x in page.locator("summary mark").all()[:9])
    ]
    assert max(middles) - min(middles) < 2
    page.get_by_label("Group").select_option("")
    page.locator(".controls select").first.select_option("money")
    assert "39 of 99" in page.get_by_role("status").inner_text()
    needle = two_groups()["new"][0].split()[0]
    page.get_by_label("Text").fill(needle.upper())
    assert lines(page).count() == sum(needle in text for group in two_groups().values() for text in group)


def test_lines_sort_and_show_their_source_and_say_where_they_are_cut(report):
    rows = documents(["1990", "1970", "1980"])
    long = " ".join(about("river", "otter", 12) + about("river", "bank", 1) + about("river", "otter", 12, seed=1))
    page = report([*rows, {"text": long, "when": "1960", "author": "long"}], group_column="when")
    page.locator(".total").first.click()
    page.locator(".controls select").first.select_option("")
    page.get_by_label("Order").select_option("By date")
    sources = texts(page.locator("dialog .source"))
    assert [source[:4] for source in sources] == sorted(row["when"] for row in [*rows, {"when": "1960"}])
    assert "author: long" in sources[0]
    lines(page).first.locator("summary").click()
    cut = lines(page).first.locator(".sentence").inner_text()
    assert cut.startswith("…") and cut.endswith("…") and "…" not in lines(page).last.text_content().split("author")[0]
    page.get_by_label("Order").select_option("By the word before")
    before = [text.split()[-1] for text in page.locator("summary bdi").all_text_contents()]
    assert before == sorted(before)
    for order in "Most typical first", "Least typical first":
        page.get_by_label("Order").select_option(order)
        before.append(lines(page).first.text_content())
    assert before[-1] != before[-2]


def test_corrections_move_the_shares_survive_a_reload_and_teach_a_new_report(report, model, tmp_path):
    sources = {"old": about("river", "bank", 30) + about("money", "bank", 10), "new": far_from_all(model, 20)}
    sources["old"][0] = f"- {HOSTILE} {sources['old'][0]}"
    page = report(sources)
    assert shares(page) == ["75%", "25%", "0%", "0%", "0%", "100%"]
    page.get_by_text("Rename or merge").first.click()
    page.get_by_label("Name", exact=True).fill("=shore")
    page.keyboard.press("Enter")
    page.locator(".share").last.click()
    lines(page).first.locator("select").select_option(label="A new sense…")
    lines(page).first.get_by_role("textbox").fill("tune")
    page.keyboard.press("Enter")
    for line in lines(page).all()[1:4]:
        line.locator("select").select_option("tune")
    page.keyboard.press("Escape")
    corrected = ["75%", "25%", "0%", "0%", "0%", "0%", "20%", "80%"]
    assert shares(page) == corrected
    page.reload()
    assert shares(page) == corrected and texts(page.locator("h3")) == ["=shore", "money", "tune", "none of these"]

    with page.expect_download() as download:
        page.get_by_text("Download corrections").click()
    assert ',"\'=shore",' in download.value.path().read_text(encoding="utf-8")
    taught = model.teach(download.value.path(), language="en")
    assert not taught.skipped + taught.doubtful
    rows = csv.DictReader(download.value.path().read_text(encoding="utf-8-sig").splitlines())
    assert {row["text"].lstrip("'")[int(row["start"]) : int(row["end"])] for row in rows} == {"bank", "banks"}
    again = report(sources, by=taught)
    assert texts(again.locator("h3")) == ["=shore", "tune", "money"] and not again.locator(".corrected").count()
    assert shares(again) == ["75%", "0%", "25%", "0%", "100%", "0%"]


def test_senses_merge_and_a_correction_is_undone_in_every_tab(report):
    page, other_tab = report(two_groups()), report(two_groups())
    page.get_by_text("Rename or merge").first.click()
    page.get_by_label("or merge into").select_option("money")
    page.get_by_text("Save", exact=True).click()
    assert shares(page) == ["100%", "100%"] and "(" not in page.locator(".share").first.inner_text()
    other_tab.get_by_text("Undo the last").click()
    playwright.expect(page.locator(".share")).to_have_count(4)
    page.locator(".share").first.click()
    page.get_by_label("Move all 60 to").select_option("money")
    page.get_by_role("button", name="Move").click()
    assert shares(page) == ["100%", "100%"]
    page.get_by_role("button", name="Undo", exact=True).click()
    assert len(shares(page)) == 4 and lines(page).first.locator("select").input_value() == "river"


def test_arrow_keys_move_nothing_by_themselves_and_back_closes_the_concordance(report):
    page = report(two_groups())
    page.locator(".share").first.click()
    lines(page).first.locator("select").press("ArrowDown")
    assert not page.locator(".corrected").count()
    lines(page).first.get_by_role("button", name="Move").press("Enter")
    page.go_back()
    playwright.expect(page.locator("dialog")).to_be_hidden()
    assert "59 of 80" in page.locator(".share").first.inner_text()
    playwright.expect(page.locator(".share").first).to_be_focused()


def test_a_timeline_has_a_legend_gaps_and_names_that_differ(report):
    groups = [f"parliament_{year}" for year in (1994, 1990, 1991, 1992, 1993)]
    rows = documents([*groups, "undated"])
    rows = [row | {"text": "an otter"} if row["when"] == "parliament_1992" else row for row in rows]
    page = report({group: [x["text"] for x in rows if x["when"] == group] for group in ["undated", *groups]})
    assert page.locator(".tick.wide text").all_text_contents() == [str(year) for year in range(1990, 1995)]
    assert "have no date, so the timeline and shifts leave them out: undated" in page.inner_text("main")
    assert page.locator(".line").first.get_attribute("d").count("M") == 2
    legend, chart = (page.locator(name).bounding_box() for name in (".legend", ".timeline"))
    assert 0 <= chart["y"] - legend["y"] < 100 and sorted(texts(page.locator(".legend button"))) == ["money", "river"]
    page.get_by_text("The shares as a table").click()
    playwright.expect(page.locator(".shares tbody bdi")).to_have_text([*sorted(groups), "undated"])
    page.locator(".curve").last.locator(".point path").first.click()
    assert page.get_by_label("Group").input_value() == "0" and lines(page).count() == 4


def test_one_sense_is_singled_out_among_fifty_months_on_a_phone(report):
    page = report(documents([f"news_{2020 + n // 12}_{1 + n % 12:02}" for n in range(50)]), group_column="when")
    page.set_viewport_size(PHONE)
    page.locator(".legend").get_by_text("money").click()
    assert (page.locator(".faded .point").count(), page.locator(".curve:not(.faded) .point").count()) == (50, 50)
    page.get_by_text("The shares as a table").click()
    playwright.expect(page.locator(".share")).to_have_count(50)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    boxes = [tick.bounding_box() for tick in page.locator(".tick.narrow text").all()]
    assert all(a["x"] + a["width"] < b["x"] for a, b in zip(boxes, boxes[1:], strict=False)) and len(boxes) > 1


def test_counts_have_their_base_and_are_rounded_once(report, tmp_path):
    folder = tmp_path / "a very long folder/that holds all of the texts/of this study"
    for name, of_group in ("old", two_groups()["old"]), ("new", about("money", "bank", 17) + about("river", "bank", 2)):
        (folder / name).mkdir(parents=True)
        (folder / name / "texts.txt").write_text("\n".join(of_group))
    page = report([folder / "old/texts.txt", folder / "new/texts.txt"], sample=20, text_format="documents")
    assert texts(page.locator(".shares tbody th")) == ["old 20 of 80 labelled", "new 19 in all"]
    assert any(text.startswith("11% 2 of 19") for text in texts(page.locator(".share")))


def test_past_its_size_the_page_holds_a_sample_and_says_so(report, monkeypatch):
    monkeypatch.setattr(study, "MOST_CITED", 30)
    page = report({**two_groups(), "more": about("river", "key", 5)}, ["bank", "key"])
    assert "a random sample of the labelled occurrences, 30 of 104" in page.inner_text("main")
    page.locator("#word-bank .share").first.click()
    assert (
        "of 25 occurrences in this page. They are a random sample of the 99" in page.get_by_role("status").inner_text()
    )


def test_the_list_starts_with_the_largest_shift_and_links_go_by_word(report):
    sources = {"old": about("river", "bank", 30) + about("river", "key", 20) + ["otter"]}
    sources["new"] = about("river", "bank", 20) + about("money", "bank", 10) + about("money", "key", 20)
    page = report(sources, ["bank", "otter", "key"])
    assert texts(page.locator("#words a")) == ["key", "bank", "otter"]
    assert texts(page.locator("[aria-sort=descending]")) == ["Shift"]
    page.get_by_role("button", name="Occurrences").click()
    assert texts(page.locator("#words a")) == ["bank", "key", "otter"]
    page.get_by_role("link", name="key").press("Enter")
    playwright.expect(page.locator("#word-key h2")).to_be_focused()
    assert page.url.endswith("#word-key")
    page.go_back()
    playwright.expect(page.get_by_role("link", name="key")).to_be_focused()
    page.keyboard.press("Tab")
    playwright.expect(page.get_by_role("link", name="otter")).to_be_in_viewport()
    playwright.expect(page.get_by_role("link", name="otter")).to_be_focused()


def test_any_script_keeps_its_place_and_no_text_runs(report):
    long = "b" * 88
    first, second = "ישן", "חדש"
    texts_of = [f"{HOSTILE} \u202e {text} {long}" for text in about("river", "bank", 9)]
    page = report({first: texts_of, f"{second}\u202e": about("money", "bank", 5)}, ["bank", long])
    page.set_viewport_size(PHONE)
    assert page.title().startswith("Word senses") and HOSTILE[9:30] in page.inner_text("main")
    assert "\u202e" not in page.inner_text("main")
    heading = [part.bounding_box() for part in page.locator("h1 bdi").all()]
    assert (heading[0]["y"], heading[0]["x"]) < (heading[1]["y"], heading[1]["x"])
    assert texts(page.locator("#word-bank tbody th")) == [f"{first} 9 in all", f"{second} 5 in all"]
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_a_pdf_has_every_word_bar_and_share(report):
    pypdf = pytest.importorskip("pypdf")
    words = [word for sentence in about("music", "key", 6) for word in sentence.split()[:5]]
    rows = documents(["1990", "1991", "1992"])
    page = report([*rows, {"text": " ".join(words), "when": "1990"}], ["bank", *words], group_column="when")
    page.locator("#word-bank .legend").get_by_text("money").click()
    pages = pypdf.PdfReader(io.BytesIO(page.pdf())).pages
    printed = " ".join(" ".join(x.extract_text().split()) for x in pages)
    assert all(word in printed[: printed.index("is the share of")] for word in words)
    assert "1 of 5" in printed and "3 of 7" in printed and "Rename" not in printed
    fills = [tuple(round(255 * x) for x in rgb) for rgb, name in pages[0].get_contents().operations if name == b"rg"]
    assert {(0x00, 0x72, 0xB2), (0xE6, 0x9F, 0x00)} <= set(fills)
    assert page.locator(".faded").count() == 1
