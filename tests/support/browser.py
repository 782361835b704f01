"""Headless Chromium, for the findings page."""

import json
import os
from pathlib import Path

import pytest

from .run import need

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--disable-sync", "--disable-dev-shm-usage"]


class Browser:
    def __init__(self, profile):
        webdriver = pytest.importorskip("selenium.webdriver")
        options = webdriver.ChromeOptions()
        options.binary_location = need("chromium")
        for flag in [*FLAGS, f"--user-data-dir={profile}", *["--no-sandbox"] * (os.geteuid() == 0)]:
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
        self.driver = webdriver.Chrome(service=webdriver.chrome.service.Service(need("chromedriver")), options=options)
        self.keys = webdriver.Keys
        self.address = None

    def open(self, path, fragment="", width=1280, height=900, dark=False):
        self.driver.get("about:blank")
        self.problems()
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride",
                                    {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False})
        scheme = {"name": "prefers-color-scheme", "value": "dark" if dark else "light"}
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": [scheme]})
        self.address = Path(path).resolve().as_uri()
        self.driver.get(self.address + fragment)

    def problems(self):
        """Since the last call: what the console has shown, and the page's requests for anything but itself."""
        events = [json.loads(entry["message"])["message"] for entry in self.driver.get_log("performance")]
        requests = [event["params"]["request"]["url"] for event in events
                    if event["method"] == "Network.requestWillBeSent"
                    and event["params"]["documentURL"].startswith("file:")]
        return [entry["message"] for entry in self.driver.get_log("browser")] + [
            url for url in requests if url not in (self.address, "data:,")]

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def each(self, selector, expression="node.textContent"):
        """The value of a JavaScript expression for each `node` that the selector matches."""
        return self.driver.execute_script(
            f"return [...document.querySelectorAll(arguments[0])].map((node) => {expression})", selector)

    def button(self, text):
        return self.driver.find_element("xpath", f"//button[starts-with(., '{text}')]")

    def back(self):
        """Returns once the page has been told."""
        self.driver.execute_async_script(
            "addEventListener('popstate', () => arguments[0](), { once: true }); history.back()")

    def filter(self, selector, text):
        self.driver.execute_script("arguments[0].value = arguments[1]; arguments[0].dispatchEvent(new Event('input'))",
                                   self.find(selector), text)

    def open_stack(self, selector="td.code details"):
        """Opens the first one, and returns once it is drawn."""
        self.driver.execute_async_script(
            "const node = document.querySelector(arguments[0]);"
            "node.addEventListener('toggle', () => arguments[1]()); node.firstChild.click()", selector)

    def press(self, *keys):
        for key in keys:
            self.driver.switch_to.active_element.send_keys(getattr(self.keys, key, key))
