"""The published harnesses, in an environment of their own: Harbor needs a newer Python than we do."""

import subprocess
import sys
from pathlib import Path

from filelock import FileLock

from leanagentrl.errors import InfrastructureError
from leanagentrl.toolchain import cache_dir, installed

PYTHON_VERSION = "3.12.15"
PACKAGES = ("harbor==0.26.0", "mini-swe-agent==2.4.6")
_CLIENTS = ("litellm==1.116.0", "openai==3.77.0")
"""How the harnesses read our errors and our reasoning depends on these."""
QUIET = {
    "HARBOR_TELEMETRY": "0",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_MODE": "PRODUCTION",  # Or it reads the first .env that it finds above its own folder.
    "HF_HUB_OFFLINE": "1",
    "MSWEA_SILENT_STARTUP": "1",
}
"""Keeps them from reporting their use, and from downloading price lists and tokenizers."""

_INSTALL_SECONDS = 3600


def published_python() -> Path:
    folder = cache_dir() / "tools" / "-".join(PACKAGES).replace("==", "-")
    finished, python = folder / ".finished", folder / "bin" / "python"
    if finished.exists():
        return python
    base = installed("python", PYTHON_VERSION) / "bin" / "python"
    try:
        with FileLock(f"{folder}.lock", timeout=_INSTALL_SECONDS):
            if not finished.exists():
                print(f"Installing {' and '.join(PACKAGES)} into {folder}", file=sys.stderr, flush=True)
                subprocess.run(
                    [base, "-I", "-m", "venv", "--clear", folder], check=True, timeout=_INSTALL_SECONDS
                )
                pip = [str(python), "-I", "-m", "pip", "install", "--quiet", "--no-input"]
                subprocess.run([*pip, *PACKAGES, *_CLIENTS], check=True, timeout=_INSTALL_SECONDS)
                finished.touch()
    except (OSError, subprocess.SubprocessError) as error:
        raise InfrastructureError(
            f"cannot install {' and '.join(PACKAGES)} into {folder}: {error}. Check the network, or name a "
            "Python that has the harness in spec.harness.python."
        ) from error
    return python
