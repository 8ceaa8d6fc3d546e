"""Git repositories made for a test, and profiles whose lines are read off their files."""

import os
import random
import subprocess

from pprof_writer import pprof

START = 1_760_000_000
SAMPLE_NS = 10_000_000


class Repository:
    def __init__(self, folder):
        self.folder = folder
        self.files = {}
        self.snapshots = {}
        folder.mkdir()
        self.git("init", "-q", "-b", "main")

    def git(self, *arguments):
        """All commits have one date, so that only their ancestry can order them."""
        who = {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER")
               for key, value in (("NAME", "test"), ("EMAIL", "test@example.invalid"), ("DATE", f"{START} +0000"))}
        env = {**os.environ, **who, "GIT_CONFIG_GLOBAL": os.devnull}
        done = subprocess.run(["git", *arguments], cwd=self.folder, env=env, check=True, capture_output=True, text=True)
        return done.stdout.strip()

    def commit(self, subject, *changes):
        """Each change is (path, text), or (path, old, new) to replace a part. Returns the hash."""
        for path, *texts in changes:
            if len(texts) == 2:
                assert self.files[path].count(texts[0]) == 1, texts[0]
            self.files[path] = self.files[path].replace(*texts) if len(texts) == 2 else texts[0]
            (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / path).write_text(self.files[path])
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", subject)
        commit = self.git("rev-parse", "HEAD")
        self.snapshots[commit] = dict(self.files)
        return commit

    def rename(self, path, new_path):
        (self.folder / path).unlink()
        return self.commit("Rename", (new_path, self.files.pop(path)))

    def line_of(self, commit, path, text):
        numbers = [at for at, line in enumerate(self.snapshots[commit][path].splitlines(), 1) if text in line]
        assert len(numbers) <= 1
        return numbers[0] if numbers else None

    def profile(self, commit, costs, run, lines=True, root="/build/"):
        """`costs` maps stacks of (function, path, text on the line) to samples. Absent text costs nothing."""
        noise = random.Random(f"{commit} {run}")
        files = self.snapshots[commit]
        samples = [([(name, root + path, self.line_of(commit, path, text)) if lines else name
                     for name, path, text in stack], round(noise.gauss(count, count ** 0.5)) * SAMPLE_NS)
                   for stack, count in costs.items() if all(text in files.get(path, "") for _, path, text in stack)]
        return pprof(samples, time_ns=(START + run * 60) * 10 ** 9, period=("cpu", "nanoseconds", SAMPLE_NS))
