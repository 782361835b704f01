"""SARIF and the manual's job, by the rules of GitHub's code scanning."""

import json
import re

from support.run import ROOT, c2c
from support.saved import finding, save


def test_the_line_hash_is_left_to_the_upload_action():
    log = json.loads(c2c("explain", "-i", save("saved.json", finding()), "--format", "sarif").stdout)
    [result] = log["runs"][0]["results"]
    assert list(result["partialFingerprints"]) == ["c2cNames/v1"]


def test_the_job_installs_c2c_before_it_runs_it_and_uploads_with_a_supported_action():
    [job] = [block for block in re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/ci.md").read_text(), re.S)
             if "upload-sarif" in block]
    assert job.index("scripts/build") < job.index("meson install") < job.index("c2c run")
    assert int(re.search(r"upload-sarif@v(\d+)", job)[1]) >= 4
