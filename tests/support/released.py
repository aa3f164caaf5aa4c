"""The `ulak` command of the previous release, built from this repository's history."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ulak"
COMMIT = "fbce859"  # Release 0.2.0.


def command() -> Path:
    """Builds the command on the first call, and keeps it in the cache."""
    kept = CACHE / f"released/{COMMIT}/ulak"
    if not kept.exists():
        kept.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=kept.parent) as name:
            source = Path(name)
            subprocess.run(["git", "archive", "--output", source / "all.tar", COMMIT], cwd=ROOT, check=True)
            shutil.unpack_archive(source / "all.tar", source)
            build = ["cargo", "build", "--release", "--locked", "--package", "ulak", "--target-dir", "target"]
            subprocess.run(build, cwd=source, stdout=sys.stderr, check=True)
            (source / "target/release/ulak").rename(kept)
    return kept
