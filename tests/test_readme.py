import re
import subprocess
import sys
from pathlib import Path

from guard.refusal import Reason

ROOT = Path(__file__).parents[1]


def test_the_readmes_example_runs(honcho, tmp_path):
    [example] = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    environment = {
        "PEERWALL_AGENT": "admin",
        "PEERWALL_STATE_DIR": str(tmp_path),
        "HONCHO_URL": honcho.url,
        "HONCHO_API_KEY": honcho.admin_key,
    }

    printed = subprocess.check_output([sys.executable, "-c", example], env=environment, text=True)

    assert "I take my coffee black." in printed


def test_every_reason_code_is_documented():
    page = (ROOT / "docs/library.md").read_text()

    assert [reason for reason in Reason if f"`{reason}`" not in page] == []
