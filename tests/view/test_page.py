"""The HTML page, driven in Chromium. No test may cause a console message or a request."""

import base64
import json
import re
from pathlib import Path

import pytest

from support import pebs
from support.browser import Browser
from support.findings import explain
from support.run import ROOT, c2c
from support.saved import HOSTILE, access, finding, held_lock, hostile_recording, save

ROWS = "#findings tbody tr"
ACCESSES = "#finding [aria-label=accesses] tbody tr"
BYTES = ("[node.textContent, ...[node.offsetLeft, node.offsetWidth]"
         ".map((pixels) => Math.round(64 * pixels / node.parentNode.offsetWidth))]")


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
    assert browser.each(".bytes .mark", BYTES) == [["W", 8, 8], ["R", 32, 16]]
    assert browser.each(".bytes .field", BYTES) == [["head", 8, 8], ["mask", 32, 16]]
    assert browser.each(".bytes .who")[-2:] == ["thread 1", "thread 2"]


def test_the_gain_is_shown_with_what_no_finding_explains(page):
    gain = {"percent": 40, "low": 36, "high": 44, "explained_percent": 38, "pairs": 3,
            "unexplained": [{"function": "copy_rows", "percent": 2}]}
    browser = page(save("saved.json", finding(gain_percent=27, gain_low=24, gain_high=29), gain=gain))
    assert browser.find(".gain").text == "Without this contention: 27% less CPU time (24 to 29%)."
    assert "Running at once costs 40%" in browser.find("#summary").text
    assert browser.each("#unexplained p") == ["2.0% copy_rows"]


def test_a_narrow_window_shows_the_whole_line_and_every_column(page):
    browser = page(save("saved.json", finding(accesses=[access(0, tids=[1]), access(56, tids=[2])])), width=390)
    assert browser.each(".bytes .mark", BYTES) == [["W", 0, 8], ["W", 56, 8]]
    in_sight = "node.getBoundingClientRect().left >= 0 && node.getBoundingClientRect().right < 390"
    assert set(browser.each(".bytes .mark, td", in_sight)) == {True}


@pytest.mark.parametrize("width", [1280, 390])
def test_each_name_stands_over_its_bytes_or_is_listed_with_them(page, width):
    marks = [access(byte, field=f"marks[{byte + 100}]", size=1) for byte in range(32) if byte != 7]
    small = [access(32 + 4 * i, field=f"slot_number_{i}.hits", size=4) for i in range(2)]
    union = [access(40, field=f"view{i}", size=16 + i) for i in range(6)]
    browser = page(save("saved.json", finding(accesses=marks + small + union)), width=width)
    assert browser.each(".bytes .field", BYTES) == [
        ["marks[100-131]", 0, 32], ["a", 32, 4], ["b", 36, 4], *[[f"view{i}", 40, 16 + i] for i in range(4)]]
    assert set(browser.each(".bytes .field", "node.scrollWidth <= node.clientWidth")) == {True}
    assert browser.each(".names li") == [
        "a slot_number_0.hits 32-35", "b slot_number_1.hits 36-39", "view4 40-59", "view5 40-60"]


def test_unused_fields_are_those_of_the_line_that_is_shown(page):
    fields = [{"name": name, "offset": offset, "size": size, "writers": writers} for name, offset, size, writers in [
        ("before", 0, 56, None), ("buffer", 56, 16, "1"), ("count", 72, 8, "2"), ("rest[0-24]", 80, 200, None)]]
    accesses = [access(0, field="buffer"), access(8, field="count")]
    browser = page(save("saved.json", finding(accesses=accesses, layout={"name": "s", "size": 280, "fields": fields})))
    assert browser.each(".bytes .field", BYTES) == [["buffer", 0, 8], ["count", 8, 8], ["rest[0-5]", 16, 48]]


def called(source="/src/file.hpp"):
    """A write in a library, called from line 84 of `source`, and a read."""
    frames = [{"function": "pthread_spin_lock", "binary": "libc.so.6"},
              *({"function": name, "file": source, "line": line} for name, line in [("push", 84), ("main", 9)])]
    stacks = [{"frames": frames, "caller": 1, "cost_percent": 10}]
    return save("saved.json", finding(accesses=[
        access(0, function="pthread_spin_lock", file=None, line=None, tids=range(4001, 4009), stacks=stacks,
               thread_summary="8 threads"),
        access(40, 20, function="peek", writes=False, line=7)]))


def test_the_filter_of_accesses_matches_what_is_shown_and_only_that(page):
    browser = page(called())
    for typed, kept in [("file.hpp:84", ["0-7"]), ("0-7", ["0-7"]), ("read", ["40-47"]), ("40", ["40-47"]),
                        ("WRITE spin", ["0-7"]), ("20,000", ["40-47"]), ("10000", ["0-7"]), ("main", []),
                        ("peek, queue.c:7", ["40-47"]), ("", ["0-7", "40-47"])]:
        browser.filter("#finding input", typed)
        assert (typed, column(browser, 0, ACCESSES)) == (typed, kept)
    browser.open_stack()
    browser.filter("#finding input", "main")
    assert column(browser, 0, ACCESSES) == ["0-7"]


def test_a_stack_stays_open_through_sorting_and_links_to_its_source(page):
    source = Path("file.hpp").resolve()
    source.write_text("".join(f"line {number}\n" for number in range(1, 100)))
    browser = page(called(str(source)))
    browser.open_stack()
    browser.button("Bytes").click()
    browser.button("Bytes").click()
    assert column(browser, 0, ACCESSES) == ["40-47", "0-7"]
    assert browser.each("details[open] a") == ["file.hpp:84", "file.hpp:9"]
    browser.find("details li:last-child a").click()
    assert browser.each(".line:focus") == ["9line 9← on the stack"]


def test_the_source_tells_the_cost_of_reads_from_that_of_writes(page):
    source = Path("queue.c").resolve()
    source.write_text("slot[i & mask] = 1;\n")
    accesses = [access(0, 30, file=str(source), line=1, writes=False), access(8, 2, file=str(source), line=1)]
    assert page(save("saved.json", finding(accesses=accesses))).each(".remark") == ["← reads, 30%; writes, 2.0%"]


def test_the_address_is_the_finding_shown_and_back_returns_to_the_one_before(page):
    def shown():
        return heading(browser).split(".")[0], browser.driver.current_url.partition("#")[2]
    browser = page(three())
    browser.press("j")
    assert shown() == ("2", "2")
    for typed, number in [("beta", "1"), ("drain_gamma", "3")]:
        browser.filter("#findings input", typed)
        assert shown() == (number, number)
    assert browser.each(".others") == ["also drain_gamma, queue.c:18"]
    browser.back()
    assert shown() == ("2", "2") and len(column(browser, 0)) == 3
    browser.back()
    assert shown() == ("1", "")


def test_printing_gives_every_finding_whole(page):
    long = finding("long", 1, accesses=[access(i % 64, 0.001, f"f{i}", tids=[i], size=1) for i in range(250)])
    browser = page(save("saved.json", finding("beta", 50), finding("gamma", 9), long), dark=True)
    browser.filter("#findings input", "gamma")
    document = base64.b64decode(browser.driver.execute_cdp_cmd("Page.printToPDF", {})["data"])
    assert len(re.findall(rb"/Type /Page\b", document)) >= 3 + 250 // 60
    browser.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": "print"})
    browser.driver.execute_script("dispatchEvent(new Event('beforeprint'))")
    visible = "node.checkVisibility() && node.textContent"
    assert list(filter(None, browser.each("h2 .mono", visible))) == ["beta", "gamma", "long"]
    assert sum(map(bool, browser.each("[aria-label=accesses] tbody tr", visible))) == 2 + 2 + 250
    assert len(browser.each("#paper article:last-child .mark.write:not(.legend *)")) == 64


def test_the_list_gives_the_size_of_a_pool_and_the_gain(page):
    def gain(percent, low, high):
        return {"gain_percent": percent, "gain_low": low, "gain_high": high}
    findings = [finding("pool", 40, line_count=2048, line_count_estimated=True, **gain(31, 28, 35)),
                finding("noise", 9, line_count=1, **gain(3, -2, 6)), finding("cold", 5, line_count=3)]
    browser = page(save("saved.json", *findings, gain={"percent": 33, "low": 30, "high": 38, "pairs": 3}))
    assert column(browser, 3) == ["31% (28 to 35%)", "unsure (-2 to 6%)", "not measured"]
    assert column(browser, 6) == ["about 2,048", "1", "3"]
    assert browser.each("#finding h3")[0].startswith("A pool of about 2,048 lines")
    assert "31% less CPU time" in browser.find(".gain").text


def test_a_lock_shows_its_time_asleep_its_waiters_and_its_holders(page):
    source = Path("journal.c").resolve()
    source.write_text("code\n" * 6)
    browser = page(save("saved.json", finding("other", 9), held_lock(str(source))))
    assert column(browser, 3) == ["49%", ""] and "2.0% of CPU time, 49% asleep" in heading(browser)
    rows = "#finding [aria-label^=waiters] tbody tr"
    assert column(browser, 0, rows) == ["waits", "holds, asleep"]
    assert column(browser, 4, rows) == ["append, journal.c:2", "checksum, journal.c:5"]
    assert browser.each(".line.hot") == ["2code← waits, share 100%", "5code← holds, asleep, share 100%"]


def test_the_source_the_fix_and_the_cost_over_time_are_shown(page):
    source = Path("queue.c").resolve()
    source.write_text("".join(f"line {number} </script>\n" for number in range(1, 30)))
    edit = {"kind": "field", "file": str(source), "line": 1, "insert": "alignas(64)"}
    found = finding(accesses=[access(file=str(source), line=20)], fix={"edits": [edit]}, timeline=[0] * 58 + [2, 8])
    browser = page(save("saved.json", found, duration_ns=6 * 10**9))
    assert browser.each(".line.hot") == ["1line 1 </script>← alignas(64)", "20line 20 </script>← writes, 10%"]
    assert "separate them." in browser.find(".fix").text
    assert browser.each(".timeline span", "node.style.height")[-3:] == ["0%", "25%", "100%"]
    assert browser.each(".axis span") == ["0 s", "1.5 s", "3 s", "4.5 s", "6 s"]


def test_a_burst_is_named_and_marked_over_the_cost_and_the_wait_on_the_recordings_axis(page):
    lock = held_lock()
    lock["lock"]["timeline"] = [0] * 15 + [3] * 15 + [0] * 30
    lock.update(timeline=[1 / 30] * 60, bursts=[dict(from_seconds=13, to_seconds=16, cost_percent=2, wait_percent=80)])
    browser = page(save("saved.json", lock, start_ns=10 * 10**9, duration_ns=12 * 10**9))
    assert browser.find(".burst").text.startswith("A burst: from 13.0 to 16.0 s it was 2.0% of CPU time, 80% asleep.")
    assert column(browser, 1) == ["Contended lock, burst"]
    assert browser.each(".axis span") == ["10 s", "13 s", "16 s", "19 s", "22 s"]
    assert browser.each(".timeline i", "[node.style.left, node.style.right]") == [["25%", "50%"]] * 2
    assert browser.each(".timeline.asleep span", "node.style.height")[14:16] == ["0%", "100%"]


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
    assert len(browser.each(".matrix .cell")) == len(pairs) > 500
    assert set(browser.each(".matrix .band")) == {"CPUs of node 0", "CPUs of node 1"}
    assert browser.each(".scale") == [f"0{max(pair['count'] for pair in pairs)} samples"]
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


def test_a_run_that_was_not_decoded_lists_its_hottest_code(page):
    browser = page(save("saved.json", blindness="undecoded", undecoded=[{"function": "idct", "cost_percent": 12}]))
    assert "idct" in browser.find("#undecoded").text


def test_the_account_has_each_row_with_its_code(page):
    call = {"seconds": 1, "call": "munmap", "function": "<b>release", "file": "/src/pool.c", "line": 7}
    browser = page(save("saved.json", account=[{"state": "running", "kind": "examined", "seconds": 1},
                                               {"state": "running", "kind": "kernel", "seconds": 3, "code": [call]}]))
    assert " ".join(browser.find("#account").text.lower().split()) == (
        "running 4.0 s examined, not contended 25% in the kernel 75% 25% munmap in <b>release, pool.c:7")


def test_hostile_names_stay_text(page):
    markup = "</script></pre></noscript><img src=x onerror=alert(1)><!--\"'&amp;"
    named = finding(markup, functions=(markup, markup), advice=markup)
    named["accesses"][0]["file"] = "__proto__"
    for source, name in [(hostile_recording("perf.data"), HOSTILE.printable),
                         (save("saved.json", named, command=markup, notes=[markup]), markup)]:
        browser = page(source)
        assert name in browser.each("#finding")[0]
        assert browser.each("img, b") == [] and len(browser.each("script")) == 2 and browser.problems() == []


def test_the_fix_is_on_the_first_screen_however_many_threads_there_are(page):
    accesses = [access(byte, size=1, tids=[byte + 1]) for byte in range(64)]
    browser = page(save("saved.json", *[finding(f"name{i}", 5, accesses=accesses) for i in range(11)]), height=720)
    assert browser.each(".fix", "node.getBoundingClientRect().bottom <= innerHeight") == [True]


def test_a_fix_without_an_edit_says_why_in_a_sentence_and_quotes_the_line_that_it_names(page):
    source = Path("queue.c").resolve()
    source.write_text("".join(f"line {number}\n" for number in range(1, 100)))
    browser = page(save("saved.json", finding(advice="align it, at queue.c:71.", accesses=[access(file=str(source))],
                                              fix={"left_out": "its allocation was not found"})))
    assert browser.each(".fix p")[1] == "A patch cannot make all of this change: its allocation was not found."
    assert browser.each(".fix .hot") == ["71line 71"]


def test_the_list_and_the_detail_agree_on_a_gain_that_is_barely_above_zero(page):
    browser = page(save("saved.json", finding(gain_percent=3, gain_low=0.3, gain_high=6),
                        gain={"percent": 3, "low": 0.3, "high": 6, "pairs": 3}))
    assert "cannot be told from zero" in browser.find(".gain").text and column(browser, 3) == ["unsure (0 to 6%)"]


def test_the_filter_takes_numbers_whole(page):
    accesses = [access(0, 0.7, size=4, tids=range(1, 10), thread_summary="9 threads", line=7),
                access(0, size=32, tids=range(1, 8), thread_summary="7 threads")]
    browser = page(save("saved.json", finding(accesses=accesses)))
    for typed, kept in [("0-3", ["0-3"]), ("0-31", ["0-31"]), ("7 threads", ["0-31"]), ("0.7", ["0-3"])]:
        browser.filter("#finding input", typed)
        assert (typed, column(browser, 0, ACCESSES)) == (typed, kept)


def test_a_count_of_threads_opens_to_their_names(page):
    browser = page(save("saved.json", finding(accesses=[access(tids=range(101, 121), thread_summary="20 threads")])))
    browser.find(".who button").click()
    assert "thread 120" in browser.find(".bytes").text
    browser.open_stack("td details")
    assert "thread 101, thread 102" in browser.find(".threads").text


def test_a_mark_that_is_partly_covered_has_its_letter_where_it_is_not(page):
    browser = page(save("saved.json", finding(accesses=[access(8, size=4), access(8, size=8, writes=False)])))
    letter = "((range) => (range.selectNodeContents(node), range.getBoundingClientRect().left))(new Range())"
    assert browser.each(".bytes .read", letter) > browser.each(".bytes .write", "node.getBoundingClientRect().right")


def test_a_long_name_breaks_between_its_words(page):
    name = "application::sessions::connection_table_of_the_frontend::statistics::number_of_open_connections"
    browser = page(save("saved.json", finding(accesses=[access(field=name, function=name)])), width=1000)
    lines = """[...node.childNodes].filter((part) => part.data).map((part) =>
        ((range) => (range.selectNodeContents(part), range.getClientRects().length))(new Range()))"""
    assert browser.each(f"{ACCESSES} td:nth-child(2)", lines) == [[1] * 5]


def test_the_tables_have_a_long_function_in_short_and_the_filter_finds_it_whole(page):
    name = f"outer::Queue<{', '.join(['std::vector<int>'] * 20)}, Ledger>::push"
    browser = page(save("saved.json", finding(accesses=[access(function=name)]), finding("other", 1)))
    assert column(browser, 4)[0] == column(browser, 5, ACCESSES)[0] == "outer::Queue<...>::push, queue.c:10"
    browser.filter("#findings input", "ledger")
    assert column(browser, 0) == ["1"]
