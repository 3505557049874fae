"""The examples of the docs run, and print what the docs say."""

import re
import subprocess
import sys
from pathlib import Path

from support import TIMEOUT

CHECKOUT = Path(__file__).resolve().parents[2]


def blocks(page: str) -> list[tuple[str, str]]:
    return re.findall(r"^```(\w+)\n(.*?)^```$", (CHECKOUT / "docs" / page).read_text(), re.MULTILINE | re.DOTALL)


def run(*command: str) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, timeout=TIMEOUT).stdout


def run_python(page: str) -> str:
    return run(sys.executable, "-c", "\n".join(code for language, code in blocks(page) if language == "python"))


def steady(text: str) -> str:
    """Without threads, offsets and lines, which depend on the machine, the checkout's path and the example's layout."""
    return re.sub(r"\[\d+\]| \d+:\d+ |\.py:\d+", " ", text)


def test_the_page_on_python() -> None:
    assert "ACME" in run_python("python.md")


def test_the_page_on_an_incident() -> None:
    Path("examples").symlink_to(CHECKOUT / "examples")
    output = ""
    for language, code in blocks("incident.md"):
        if language == "sh":
            output = steady(run("bash", "-euc", code))
        elif language == "text":
            assert [line for line in steady(code).splitlines() if line not in output and "…" not in line] == [], output
    assert "/checkout" in run_python("incident.md")
    assert Path("incident.png").read_bytes().startswith(b"\x89PNG")
