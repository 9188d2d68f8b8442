"""In Debian's Firefox, which lays out the graph's foreignObject and treats cookies in its own way."""

import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

from tests.conftest import eventually
from tests.explorer.support import HOSTILE, record_hostile


@pytest.fixture(scope="module")
def firefox():
    program, driver = shutil.which("firefox-esr") or shutil.which("firefox"), shutil.which("geckodriver")
    if not (program and driver):
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("needs `firefox-esr` or `firefox`, and `geckodriver`, on PATH")
    options = webdriver.FirefoxOptions()
    options.binary_location, options.accept_insecure_certs = program, True
    options.add_argument("-headless")
    options.set_preference("network.proxy.type", 0)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("no_proxy", "localhost,127.0.0.1")
        browser = webdriver.Firefox(options, webdriver.FirefoxService(driver))
    with browser:
        browser.set_window_size(1300, 1000)
        browser.implicitly_wait(60)  # it only stops a hang
        yield browser


def click(firefox, text):
    firefox.find_element(By.XPATH, f"//*[self::summary or self::button][normalize-space()='{text}']").click()


def test_each_boxs_text_lies_within_it_and_leads_to_its_page(firefox, example):
    firefox.get(example.url + example.at("decisions", "queue"))
    boxes = firefox.execute_script(
        """return [...document.querySelectorAll(".node")].map(node =>
            ["rect", ".name"].map(part => node.querySelector(part).getBoundingClientRect().toJSON()))"""
    )
    assert len(boxes) > 5
    for frame, name in boxes:
        assert frame["left"] <= name["left"] < name["right"] <= frame["right"]
        assert frame["top"] <= name["top"] < name["bottom"] <= frame["bottom"]
    firefox.find_element(By.CSS_SELECTOR, '.node[data-key="decision:database"] .name').click()
    eventually(lambda: firefox.title.startswith("Which database"))


def test_search_answers_as_you_type(firefox, example):
    firefox.get(example.url + example.at())
    firefox.find_element(By.NAME, "q").send_keys("Kafka for background jobs")
    eventually(lambda: firefox.current_url.endswith("q=Kafka+for+background+jobs"))
    assert firefox.find_element(By.CSS_SELECTOR, "#results h2").text.startswith("Which queue")


def test_hostile_text_shows_as_text(firefox, api, visitor):
    for segments in record_hostile(api):
        firefox.get(visitor.url + visitor.at(*segments))
        assert HOSTILE in firefox.execute_script("return document.querySelector('main').textContent")
        assert firefox.execute_script("return window.hacked ?? document.querySelector('main :is(script, img)')") is None


def test_signing_in_under_tls_and_behind_a_proxy(firefox, secured):
    url, secret = secured
    firefox.get(url + "/ui/dev/example/decisions/database")
    firefox.find_element(By.NAME, "token").send_keys(secret)
    click(firefox, "Sign in")
    click(firefox, "Reaffirm")
    click(firefox, "It still holds")
    assert firefox.find_element(By.CSS_SELECTOR, ".note.good").text == "The decision is reaffirmed."
    assert [cookie["secure"] for cookie in firefox.get_cookies()] == [True]
    click(firefox, "Account")
    click(firefox, "Sign out")
    assert firefox.find_element(By.NAME, "token")
    assert firefox.get_cookies() == []


def test_a_colleagues_answer_is_shown_and_what_was_typed_comes_back(firefox, api, visitor):
    api.record("a")
    firefox.get(visitor.url + visitor.at("decisions", "a"))
    api("decision.amend", memory_key="a", tags=["theirs"], agent="bo")
    firefox.find_element(By.CSS_SELECTOR, "[id^=retire-] summary").send_keys(Keys.ENTER)
    webdriver.ActionChains(firefox).send_keys(Keys.TAB, "It is obsolete", Keys.TAB, Keys.ENTER).perform()
    assert "Amended by bo" in firefox.find_element(By.ID, "meanwhile").text
    assert firefox.find_element(By.NAME, "reason").get_property("value") == "It is obsolete"
    click(firefox, "Retire it")
    assert firefox.find_element(By.CSS_SELECTOR, ".note.good").text.startswith("It is retired.")
