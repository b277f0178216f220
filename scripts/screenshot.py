"""Photographs an HTML report in headless Chromium. This remakes the picture in the docs:

ptx-opt corpus/ptx --tune --launches corpus/launches.toml --html target/report.html
scripts/with-tools python scripts/screenshot.py target/report.html docs/report.png
"""

import argparse
import shutil
from pathlib import Path

from playwright.sync_api import sync_playwright


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("report", type=Path)
    parser.add_argument("picture", type=Path)
    args = parser.parse_args()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 1040})
        page.goto(args.report.resolve().as_uri())
        card = page.locator("article").first
        card.locator("details").first.evaluate("details => { details.open = true }")
        card.locator(".notes").wait_for()
        page.screenshot(path=args.picture)


if __name__ == "__main__":
    main()
