"""What a reader does to a report's table of genes, and sees in it."""

import io
import json

import numpy as np
import pandas as pd


def texts(browser, selector):
    found = f"[...document.querySelectorAll({json.dumps(selector)})]"
    return browser.run(f"{found}.map((element) => element.textContent)")


def column(browser, heading="Gene"):
    number = texts(browser, "#gene-table th").index(heading)
    return texts(browser, f"#gene-table td:nth-child({number + 1})")


def enter(browser, selector, value):
    browser.run(
        f"{{const box = document.querySelector({json.dumps(selector)});"
        f"box.value = {json.dumps(value)};"
        "box.dispatchEvent(new Event('input', {bubbles: true}));}"
    )


def choose(browser, menu, option):
    enter(browser, f"select[name='{menu}']", option)
    assert browser.run(f"document.getElementsByName('{menu}')[0].value") == option


def click_heading(browser, text):
    buttons = "[...document.querySelectorAll('#gene-table th button')]"
    browser.run(f"{buttons}.find((button) => button.textContent.startsWith('{text}')).click()")


def saved_table(browser, folder):
    return pd.read_csv(io.BytesIO(browser.download("#save-table", folder)[1]))


def points(browser):
    """The chart's points, in pixels."""
    circles = "[...document.querySelectorAll('#chart circle')]"
    return np.array(browser.run(f"{circles}.map((c) => [c.cx.baseVal.value, c.cy.baseVal.value])"))


def lines(browser, kind="curve"):
    """The chart's lines or bands of a kind, in pixels."""
    found = f"[...document.querySelectorAll('#chart .{kind}')]"
    return np.array(browser.run(f"{found}.map((l) => [...l.points].map((p) => [p.x, p.y]))"))


def scales(browser, times, values):
    """The functions from pixels to times and to values, given those of the chart's points."""
    x, y = points(browser).T
    return np.poly1d(np.polyfit(x, times, 1)), np.poly1d(np.polyfit(y, values, 1))


def peaks(browser):
    """Where the chart marks peaks, in pixels from the left."""
    boxes = "[...document.querySelectorAll('#chart .peak')].map((mark) => mark.getBBox())"
    return np.array(browser.run(f"{boxes}.map((box) => box.x + box.width / 2)"))
