"""The page in a real Chromium, and its endpoints."""

import os
import shutil
import urllib.error
import urllib.request

import pytest
from prometheus_client.parser import text_string_to_metric_families
from selenium import webdriver

from support import BIN, eventually, free_port, needs


def get(port, path, **headers):
    try:
        with urllib.request.urlopen(
            urllib.request.Request(f"http://127.0.0.1:{port}{path}", headers=headers)
        ) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()
    except urllib.error.URLError:
        return None, ""


@pytest.fixture
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    flags = "headless disable-gpu disable-quic disable-background-networking disable-component-update disable-sync"
    for flag in (*flags.split(), "window-size=1140,1000", *["no-sandbox"] * (os.geteuid() == 0)):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


def text_of(browser, name):
    return browser.execute_script("return document.getElementById(arguments[0]).innerText", name)


@needs("chromedriver")
def test_the_page_shows_events_as_text(browser, sensor, knocks, odd_name):
    port = free_port()
    process = sensor("--web", "--web-address", port, "--web-token", "sesame")
    eventually(lambda: get(port, "/")[0])
    browser.get(f"http://127.0.0.1:{port}/?token=sesame")
    eventually(lambda: odd_name in text_of(browser, "scores"))
    process.stdin.write(knocks)
    process.stdin.flush()
    eventually(lambda: odd_name in text_of(browser, "events"))
    assert browser.find_elements("tag name", "b") == []
    assert not [entry for entry in browser.get_log("browser") if "favicon" not in entry["message"]]
    browser.get(f"http://127.0.0.1:{port}/")
    eventually(lambda: "token" in text_of(browser, "status"))


@needs("chromedriver")
def test_a_file_is_replayed_at_its_own_speed(browser, start, demo_file):
    port = free_port()
    process = start(BIN / "seld-run", demo_file, "--web", "--web-address", port)
    eventually(lambda: get(port, "/")[0])
    browser.get(f"http://127.0.0.1:{port}/")
    eventually(lambda: "ended" in text_of(browser, "status"))
    assert all(name in text_of(browser, "events") for name in ("siren", "alarm", "knock"))
    lanes = "document.getElementById('timeline').getContext('2d').getImageData(120, 0, 999, 160).data"
    assert browser.execute_script(f"return new Set({lanes}).size") > 10
    process.terminate()
    assert process.wait(30) == 0


def test_health_and_metrics(sensor, knocks, odd_name):
    port = free_port()
    process = sensor("--web", "--web-address", f"localhost:{port}")
    assert eventually(lambda: get(port, "/health")[0]) == 503

    def healthy():
        process.stdin.write(knocks)
        process.stdin.flush()
        return get(port, "/health")[0] == 200

    def knocks_counted():
        families = {each.name: each for each in text_string_to_metric_families(get(port, "/metrics")[1])}
        return next(sample.value for sample in families["seld_events"].samples if sample.labels["class"] == odd_name)

    eventually(healthy)
    eventually(knocks_counted)
    assert get(port, "/metrics", Host="rebound.example")[0] == 403
    eventually(lambda: "sends no audio" in get(port, "/health")[1])


def test_a_token_guards_all_data(sensor):
    port = free_port()
    sensor("--web", "--web-address", port, env=os.environ | {"SELD_WEB_TOKEN": "sesame"})
    eventually(lambda: get(port, "/")[0])
    assert {get(port, f"{path}?token=%C3%A9")[0] for path in ("/updates", "/health", "/metrics")} == {401}
    assert get(port, "/metrics", Authorization="Bearer sesame")[0] == 200
