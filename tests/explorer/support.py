"""A visitor without a browser, and what it reads off a page."""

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


class Html(HTMLParser):
    def __init__(self, response):
        super().__init__()
        self.response, self.tags, self._texts = response, [], []
        self.feed(response.text)
        self.text = " ".join("".join(self._texts).split())

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self._texts.append(data)

    def values(self, tag, attribute):
        return [attrs[attribute] for name, attrs in self.tags if name == tag and attribute in attrs]

    @property
    def post_actions(self):
        return [attrs["action"] for name, attrs in self.tags if name == "form" and attrs.get("method") == "post"]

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
