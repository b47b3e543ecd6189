"""Finds one page of each kind by following the console's own links."""

from urllib.parse import urlsplit

from django.urls import resolve

DOWNLOADS = (".csv", ".json")


def each_kind_of_page(page):
    """Yields the name of each route while the browser is on its page."""
    waiting, seen = ["/"], {"dashboard"}
    while waiting:
        path = waiting.pop(0)
        assert page.goto(path).status == 200, path
        for link in page.locator("a[href^='/']").evaluate_all(
            "links => links.map(a => a.getAttribute('href'))"
        ):
            name = resolve(urlsplit(link).path).url_name
            if name not in seen and not urlsplit(link).path.endswith(DOWNLOADS):
                seen.add(name)
                waiting.append(link)
        yield resolve(urlsplit(path).path).url_name
