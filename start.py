"""Install equiscale into .venv if need be, then run its tests or one of its commands.

python start.py demo
python start.py test [pytest's options]
python start.py upscale in.mp4 -o out.mp4
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
TESTED_TORCH = "torch==2.13.0"


def install(extras: str) -> None:
    wanted = (ROOT / "pyproject.toml").read_bytes() + f"{ROOT} {TESTED_TORCH}".encode()
    receipt = VENV / f"installed{extras}"
    if receipt.exists() and receipt.read_bytes() == wanted:
        return
    print(f"Installing into {VENV}. The first time takes a few minutes.", file=sys.stderr)
    venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    command = [PYTHON, "-m", "pip", "install", "--quiet", TESTED_TORCH, "--editable", f".{extras}"]
    if subprocess.call(command, cwd=ROOT, stdout=sys.stderr):
        sys.exit("The installation failed; pip's messages are above.")
    receipt.write_bytes(wanted)


def main(words: list[str]) -> int:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("equiscale needs Python 3.11 or newer.")
    if words[:1] == ["test"]:
        install("[test]")
        return subprocess.call([PYTHON, "-m", "pytest", *words[1:]], cwd=ROOT)
    install("")
    return subprocess.call([PYTHON, "-m", "equiscale", *words])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
