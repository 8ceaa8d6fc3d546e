"""Runs the commands in docs/guides, and compares their output with what the guides show.

A guide's `sh` blocks run in order, in one shell. The `text` block directly after one holds its standard output and
error; with no such block, it must print nothing. A block that starts with NOT_RUN is only checked for its syntax.
A `yaml` block is a CI job, whose commands tests/cli/record runs.

PROFDB_REFRESH_GUIDES=1 writes the real output into the `text` blocks. Read the guide afterwards: its prose may need to
change too.
"""

import os
import re
import shlex
import signal
import subprocess
from contextlib import suppress

import pytest
from support import BUILD, ROOT, SANITIZER, SANITIZER_OPTIONS

GUIDES = sorted((ROOT / "docs/guides").glob("*.md"))
NOT_RUN = "# Not run by the tests, because "
LINES = r"(?:(?!```).*\n)*"
STEP = re.compile(rf"^```sh\n(?P<commands>{LINES})```\n(?:\n```text\n(?P<shown>{LINES})```\n)?", re.M)
JOB = re.compile(rf"^```yaml\n{LINES}```\n", re.M)

each_guide = pytest.mark.parametrize("guide", GUIDES, ids=lambda guide: guide.stem)


def run(blocks, folder):
    """Each block's output, from a shell that starts in a stand-in for the checkout and stops at the first failure."""
    for name, target in {"build": BUILD, "scripts": ROOT / "scripts", "fixtures": ROOT / "fixtures"}.items():
        (folder / name).symlink_to(target)
    outputs = [folder / f"output-{index}" for index in range(len(blocks))]
    script = "".join(f"exec >{shlex.quote(str(path))} 2>&1\n{block}" for path, block in zip(outputs, blocks))
    env = {**os.environ, **SANITIZER_OPTIONS, "TMPDIR": str(folder)}
    command = ["bash", "-e", "-o", "pipefail", "-c", script]
    with subprocess.Popen(command, cwd=folder, env=env, stdin=subprocess.DEVNULL, start_new_session=True) as shell:
        try:
            shell.wait(timeout=300)
        finally:
            # A guide may leave a service running in the background.
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
    printed = [re.sub(r" +$", "", path.read_text(), flags=re.M) for path in outputs if path.exists()]
    assert shell.returncode == 0, f"this block failed:\n{blocks[len(printed) - 1]}\n{printed[-1]}"
    return printed


def exit_statuses(output):
    return re.findall(r"^exit status \d+$", output, re.M)


@each_guide
def test_a_guide_shows_what_its_commands_print(guide, tmp_path):
    text = guide.read_text()
    if SANITIZER and ".load" in text:
        pytest.skip("a sanitized extension needs a sanitized host")
    steps = [step for step in STEP.finditer(text) if not step["commands"].startswith(NOT_RUN)]
    printed = run([step["commands"] for step in steps], tmp_path)
    refresh = os.environ.get("PROFDB_REFRESH_GUIDES")
    for step, output in reversed(list(zip(steps, printed))):
        if refresh and step["shown"] is not None:
            # Another exit status changes the guide's story, so a person must edit that line.
            assert not step["shown"] or exit_statuses(output) == exit_statuses(step["shown"]), output
            text = text[: step.start("shown")] + output + text[step.end("shown") :]
        else:
            assert output == (step["shown"] or ""), f"{step['commands']}\nPROFDB_REFRESH_GUIDES=1 updates the guide."
    if refresh:
        guide.write_text(text)


@each_guide
def test_a_guide_has_no_unchecked_block_and_at_most_one_that_does_not_run(guide):
    text = guide.read_text()
    assert re.findall(r"^(?:```|~~~|    ).*", JOB.sub("", STEP.sub("", text)), re.M) == []
    skipped = [step for step in STEP.finditer(text) if step["commands"].startswith(NOT_RUN)]
    assert len(skipped) <= 1
    for step in skipped:
        assert step["shown"] is None
        subprocess.run(["bash", "-n"], input=step["commands"], text=True, check=True)


def test_the_readme_links_every_guide():
    readme = (ROOT / "README.md").read_text()
    assert GUIDES and [guide.name for guide in GUIDES if f"(docs/guides/{guide.name})" not in readme] == []
