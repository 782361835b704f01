"""The HTML page, driven in Chromium. No test may cause a console message or a request."""

import json
from pathlib import Path

import pytest

from support import pebs
from support.browser import Browser
from support.findings import explain
from support.run import ROOT, c2c
from support.saved import HOSTILE, access, finding, hostile_recording, save

ROWS = "#findings tbody tr"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    started = Browser(tmp_path_factory.mktemp("profile"))
    yield started
    started.driver.quit()


@pytest.fixture
def page(browser):
    def open_page(source, **options):
        c2c("explain", "-i", source, "--min-percent", 0, "--output-report", "page.html")
        browser.open("page.html", **options)
        return browser
    yield open_page
    assert browser.problems() == []


def heading(browser):
    return browser.find("#finding h2").text


def column(browser, index, rows=ROWS):
    return browser.each(rows, f"node.cells[{index}].textContent")


def three():
    return save("saved.json", finding("beta", 50), finding("gamma", 9, "true-sharing"), finding("alpha", 10, "mixed"))


def test_the_bytes_are_drawn_where_they_lie_and_marked_by_letter(page):
    accesses = [access(8, field="head", tids=[1]), access(32, field="mask", tids=[2], writes=False, size=16)]
    browser = page(save("saved.json", finding(accesses=accesses)))
    where = ("[node.textContent, ...[node.offsetLeft, node.offsetWidth]"
             ".map((pixels) => Math.round(64 * pixels / node.parentNode.offsetWidth))]")
    assert browser.each(".bytes .mark", where) == [["W", 8, 8], ["R", 32, 16]]
    assert browser.each(".bytes .field", where) == [["head", 8, 8], ["mask", 32, 16]]
    assert browser.each(".bytes .who")[-2:] == ["thread 1", "thread 2"]


def test_the_gain_is_shown_with_what_no_finding_explains(page):
    gain = {"percent": 40, "low": 36, "high": 44, "explained_percent": 38, "pairs": 3,
            "unexplained": [{"function": "copy_rows", "percent": 2}]}
    browser = page(save("saved.json", finding(gain_percent=27, gain_low=24, gain_high=29), gain=gain))
    assert browser.find("#gain").text == "Without this contention: 27% less CPU time (24 to 29%)."
    assert "Running at once costs 40%" in browser.find("#summary").text
    assert browser.each("#unexplained p") == ["2.0% copy_rows"]


def test_a_narrow_window_shows_the_bytes_that_are_used(page):
    browser = page(save("saved.json", finding(accesses=[access(56)])), width=360)
    assert browser.each(".bytes .mark", "node.getBoundingClientRect().right < 360") == [True]


def test_the_source_the_fix_and_the_cost_over_time_are_shown(page):
    source = Path("queue.c").resolve()
    source.write_text("".join(f"line {number} </script>\n" for number in range(1, 30)))
    edit = {"kind": "field", "file": str(source), "line": 1, "insert": "alignas(64)"}
    found = finding(accesses=[access(file=str(source), line=20)], fix={"edits": [edit]}, timeline=[0] * 58 + [2, 8])
    browser = page(save("saved.json", found, duration_ns=6 * 10**9))
    assert browser.each(".line.hot") == ["1line 1 </script>← alignas(64)", "20line 20 </script>← writes, 10%"]
    assert "separate them." in browser.find(".fix").text
    assert browser.each(".timeline span", "node.style.height")[-3:] == ["0%", "25%", "100%"]
    assert browser.each(".axis span") == ["0 s", "3 s", "6 s"]


def test_tables_sort_and_filter(page):
    browser = page(three())
    assert column(browser, 3) == ["beta", "alpha", "gamma"]
    for title, order in [("Data", "alpha beta gamma"), ("Data", "gamma beta alpha"), ("Cost", "beta alpha gamma")]:
        browser.button(title).click()
        assert column(browser, 3) == order.split()
    browser.find("#findings select").send_keys("True")
    assert column(browser, 3) == ["gamma"] and "gamma" in heading(browser)
    browser.find("#finding input").send_keys("tail")
    assert column(browser, 1, "#finding tbody tr") == ["gamma.tail"]
    browser.find("#findings input").send_keys("nothing")
    assert "No finding matches" in browser.find("main").text


def test_the_keyboard_reaches_everything(page):
    browser = page(three())
    for keys, name in [("j", "alpha"), (["END"], "gamma"), (["ARROW_UP"], "alpha"), ("k", "beta"),
                       (["/", "drain_g", "ENTER"], "gamma")]:
        browser.press(*keys)
        assert name in heading(browser)
    assert browser.driver.current_url.endswith("#3")
    browser = page(three(), fragment="#2")
    assert "alpha" in heading(browser)
    reached = []
    for _ in browser.each("button, input, select, tr[aria-current=true]"):
        browser.press("TAB")
        reached.append(browser.driver.switch_to.active_element)
    assert len(set(reached)) == len(reached) and browser.button("By node") in reached


def test_light_and_dark_follow_the_system_and_a_button(page):
    def ground(browser):
        return browser.each("body", "getComputedStyle(node).backgroundColor")
    light, dark = ground(page(three())), ground(browser := page(three(), dark=True))
    browser.find("#theme").click()
    assert light != dark and ground(browser) == light


def test_every_finding_of_a_real_run_fits_a_narrow_window(page):
    path = ROOT / "tests" / "data" / "schema-1.json"
    browser = page(path, width=360)
    for found in json.loads(path.read_text())["findings"]:
        assert found["object"]["title"] in heading(browser)
        assert browser.each("html", "node.scrollWidth <= node.clientWidth") == [True]
        browser.find("summary").click()
        browser.press("j")


def test_the_matrix_of_64_cpus_adds_up_by_node(page):
    pebs.write("perf.data", samples=20_000, hot_lines=3, cold_lines=100)
    pairs = explain()["findings"][0]["cpu_pairs"]
    browser = page("perf.data")
    assert len(browser.each(".matrix .cell")) == 2 * len(pairs) > 1000
    browser.button("By node").click()
    across = sum(pair["count"] for pair in pairs if pair["nodes"][0] != pair["nodes"][1])
    assert f"nodes 0 and 1 ({across:,})" in browser.each(".matrix title")


def test_of_a_thousand_findings_only_what_is_in_reach_is_drawn(page):
    browser = page(save("saved.json", *(finding(f"counter{number}", 0.1) for number in range(1000))))
    assert len(browser.each("*", "0")) < 3000
    browser.press("j", "END")
    assert heading(browser).startswith("1000.") and len(browser.each(ROWS, "0")) == 1000
    browser.press("/", "counter777")
    assert column(browser, 0) == ["778"]


def test_a_run_without_findings_says_why(page):
    assert "too short" in page(save("saved.json", blindness="too-short")).find("#summary").text


def test_an_empty_result_lists_where_contention_could_hide(page):
    browser = page(save("saved.json", undecoded=[{"function": "idct", "cost_percent": 12}],
                        unexplained_atomics=[{"function": "take", "cost_percent": 7}]))
    assert "idct" in browser.find("#undecoded").text and "take" in browser.find("#atomics").text


def test_hostile_names_stay_text(page):
    markup = "</script></pre></noscript><img src=x onerror=alert(1)><!--\"'&amp;"
    named = finding(markup, functions=(markup, markup), advice=markup)
    named["accesses"][0]["file"] = "__proto__"
    for source, name in [(hostile_recording("perf.data"), HOSTILE.printable),
                         (save("saved.json", named, command=markup, notes=[markup]), markup)]:
        browser = page(source)
        assert name in browser.each("#finding")[0]
        assert browser.each("img, b") == [] and len(browser.each("script")) == 2 and browser.problems() == []
