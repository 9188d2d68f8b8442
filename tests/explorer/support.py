"""A visitor without a browser, and what it reads off a page."""

from collections import namedtuple
from html.parser import HTMLParser

import httpx2

from decisis.api.explorer.addresses import address

HOSTILE = "<script>window.hacked=1</script><img src=x onerror=window.hacked=1>\"'{{7*7}}</textarea></title>"
ODD_NAMES = [
    "a/b",
    ".",
    "..",
    "~..",
    "a/../b",
    "what? #1 100% +x",
    "%2F",
    "选择 é",
    "two\nlines",
    "back\\slash/",
]


Form = namedtuple("Form", "action fields method")


CHANGED = "someone changed this while your page was open"


def decision(api, key):
    return api("decision.get", memory_key=key)["decision"]


def position(api):
    return api("views.status")["position"]


def listed(page):
    return [href.rpartition("/decision:")[2] for href in page.values("a", "href") if "/decision:" in href]


class Html(HTMLParser):
    def __init__(self, response):
        super().__init__()
        self.response, self.tags, self._texts = response, [], []
        self.forms, self._area = [], None  # each form's address, and the fields that it would send untouched
        self.feed(response.text)
        self.text = " ".join("".join(self._texts).split())

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        self.tags.append((tag, attrs))
        if tag == "form":
            self.forms.append(Form(attrs["action"], {}, attrs.get("method", "get")))
        elif tag == "input" and (attrs.get("type") not in ("radio", "checkbox") or "checked" in attrs):
            self.forms[-1].fields[attrs["name"]] = attrs.get("value", "on" if "checked" in attrs else "")
        elif tag == "select":
            self._select = attrs["name"]
        elif tag == "option" and "selected" in attrs:
            self.forms[-1].fields[self._select] = attrs["value"]
        self._area = attrs.get("name") if tag == "textarea" else None

    def handle_endtag(self, tag):
        self._area = None

    def form(self, path):
        """The one form whose address holds this, before its query."""
        [found] = [form for form in self.forms if form.method == "post" and path in form.action.partition("?")[0]]
        return found.action, found.fields

    def handle_data(self, data):
        if self._area:
            self.forms[-1].fields[self._area] = data.removeprefix("\n")
        self._texts.append(data)

    def values(self, tag, attribute):
        return [attrs[attribute] for name, attrs in self.tags if name == tag and attribute in attrs]

    @property
    def post_actions(self):
        return [attrs["action"] for name, attrs in self.tags if name == "form" and attrs.get("method") == "post"]

    def link(self, part):
        """The one address that holds this."""
        [found] = {href for href in self.values("a", "href") if part in href}
        return found

    @property
    def previous_page(self):
        return next((attrs["href"] for _, attrs in self.tags if attrs.get("rel") == "prev"), None)

    @property
    def next_page(self):
        return next((attrs["href"] for _, attrs in self.tags if attrs.get("rel") == "next"), None)


class Visitor:
    def __init__(self, url, org="dev", namespace="example"):
        self.url, self.space = url, (org, namespace)
        self.http = httpx2.Client(base_url=url, timeout=60, verify=False)

    def at(self, *segments, **query):
        return address(*self.space, *segments, **query)

    def open(self, path, status=200):
        response = self.http.get(path, follow_redirects=True)
        assert response.status_code == status, Html(response).text
        assert response.headers["content-type"].startswith("text/html")
        return Html(response)

    def page(self, *segments, status=200, **query):
        return self.open(self.at(*segments, **query), status)

    def post(self, path, headers=None, **fields):
        return self.http.post(path, data=fields, headers={"origin": self.url} if headers is None else headers)

    def act(self, *segments, seen=1, **fields):
        """Post as a form would whose page was read at `seen`."""
        return self.post(self.at(*segments), **{"seen": seen, "shown": "[]", "reasons": "[]"} | fields)

    def send(self, page, path, status=200, **typed):
        """Fill in one of a page's forms, and return the page that follows."""
        action, fields = page.form(path)
        response = self.http.post(action, data=fields | typed, headers={"origin": self.url}, follow_redirects=True)
        assert response.status_code == status, Html(response).text
        return Html(response)

    def sign_in(self, secret):
        assert self.post("/ui/sign-in", token=secret).status_code == 303
        return self


def record_hostile(api):
    """A decision, a memory and an outcome with markup in every field that takes text."""
    link = "javascript:window.hacked=1"
    api("memory.set", memory_key=HOSTILE, value=HOSTILE, source=link, memory_type=HOSTILE, tags=[HOSTILE])
    texts = (
        "category",
        "scenario",
        "reasoning",
        "outcome",
        "decision_maker",
        "repo",
        "state",
        "why",
        "agent",
    )
    fields = dict.fromkeys(texts, HOSTILE) | {name: [HOSTILE] for name in ("alternatives", "tags", "files")}
    api.record(HOSTILE)
    api.record(HOSTILE, **fields, premises=[HOSTILE], source=link, source_resource_id=link, confidence=0.5)
    api("decision.outcome", memory_key=HOSTILE, realized_outcome=HOSTILE, success=False)
    api("memory.delete", memory_key=HOSTILE, reason=HOSTILE)
    return [(), ("decisions", HOSTILE), ("memories", HOSTILE), ("review",), ("calibration",), ("audit",)]
