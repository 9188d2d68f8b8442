import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from decisis.checks.actions import Action, read_action, read_line
from decisis.checks.stance import left_by, stance


@pytest.mark.parametrize(
    ("path", "line", "added"),
    [
        ("requirements-dev.txt", "tenacity[doc] >= 8 ; python_version > '3'\r", ["tenacity"]),
        ("api/requirements/base.txt", "\ufefftenacity  # retries", ["tenacity"]),
        ("requirements.txt", "-r other.txt", []),
        ("pyproject.toml", '    "tenacity>=8",', ["tenacity"]),
        ("pyproject.toml", 'dependencies = ["httpx", "tenacity>=8"]', ["httpx", "tenacity"]),
        ("pyproject.toml", 'tenacity = "^8.2"', ["tenacity"]),
        ("pyproject.toml", 'description = "tenacity is not used"', []),
        ("Cargo.toml", 'anyhow = { version = "1" }', ["anyhow"]),
        ("web\\package.json", '  "@reduxjs/toolkit": "^2.0.0",', ["@reduxjs/toolkit"]),
        ("package.json", '  "name": "moment",', []),
        ("go.mod", "\tgithub.com/gin-gonic/gin v1.9.1", ["gin-gonic/gin"]),
        ("go.mod", "\tgithub.com/gin-gonic/gin v1.9.1 // indirect", []),
        ("Gemfile", "gem 'sidekiq', '~> 7'", ["sidekiq"]),
        ("pom.xml", "<artifactId>kafka-clients</artifactId>", ["kafka-clients"]),
        ("build.gradle.kts", 'implementation("org.apache.kafka:kafka-clients:3.7.0")', ["kafka-clients"]),
        ("Shop.csproj", '<PackageReference Include="Polly" Version="8" />', ["Polly"]),
        ("Dockerfile", "RUN pip install --no-cache-dir -r base.txt tenacity==8 && rm -rf /tmp", ["tenacity"]),
        ("compose.yml", "    image: mongo:7", ["mongo"]),
        ("pay.py", "import tenacity as retrying", ["tenacity"]),
        ("pay.py", "from .tenacity import retry", []),
        ("pay.py", "x = 1  # pip install tenacity", []),
        ("pay.ts", "import moment from 'moment';", ["moment"]),
        ("pay.js", 'const m = require("moment")', ["moment"]),
        ("pay.js", "// import moment from 'moment'", []),
        ("poetry.lock", "tenacity>=8", []),
        (None, "tenacity==8.2.3", ["tenacity"]),
    ],
)
def test_the_packages_that_a_line_adds(path, line, added):
    assert list(read_line(line, path).added) == added


@pytest.mark.parametrize(
    ("text", "action"),
    [
        ("$ python -m pip install tenacity to retry calls", Action(added=("tenacity",))),
        ("npm rm axios; npm i -D ky@1", Action(added=("ky",), removed=("axios",))),
        ("npm install", Action()),
        ("git commit -m 'add retries'", Action()),
        ("go get the logs and enable retries", Action("go get the logs and enable retries")),
        ("write tests for the cart using Jest", Action("use Jest")),
        ("add retries", Action("add retries")),
    ],
)
def test_actions(text, action):
    assert read_action(text) == action


@pytest.mark.parametrize(
    "text",
    [
        "Replace MySQL with Kafka",
        "Kafka, not MySQL",
        "Kafka over MySQL",
        "Move from MySQL to Kafka",
        "Don't use MySQL; Kafka",
    ],
)
def test_what_a_text_takes_and_leaves(text):
    assert stance(text)[:2] == ({"kafka"}, {"mysql"})


PIECES = "Use Go Kafka Redis over not don't instead of replace with drop off from to because since but , . ( hard"


@settings(derandomize=True, max_examples=500)
@given(st.lists(st.sampled_from(PIECES.split()), max_size=8).map(" ".join))
def test_the_quick_look_at_what_a_text_leaves_misses_nothing(text):
    assert left_by(text) == stance(text).leaves
