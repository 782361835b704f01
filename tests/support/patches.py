"""Applying what `--format patch` and `--format sarif` say."""

import json
from pathlib import Path
from urllib.parse import unquote

from .run import c2c, need, run


def apply_patch(*arguments):
    """Returns the patch."""
    patch = c2c("explain", "--format", "patch", *arguments, text=False)
    assert patch.stdout, patch.stderr
    run(need("git"), "apply", "--whitespace=nowarn", input=patch.stdout, text=False)
    return patch.stdout


def sarif(*arguments):
    return json.loads(c2c("explain", "--format", "sarif", *arguments).stdout)["runs"][0]


def fixed_by_sarif(fix):
    """The new text of each file. Section 3.57 of the specification: regions refer to the file as it was."""
    texts = {}
    for change in fix["artifactChanges"]:
        path = unquote(change["artifactLocation"]["uri"])
        text = Path(path).read_bytes().decode("utf-8-sig")
        starts = [0] + [at + 1 for at, character in enumerate(text) if character == "\n"]
        for replacement in reversed(change["replacements"]):
            region = replacement["deletedRegion"]
            start, end = (starts[region[f"{side}Line"] - 1] + region[f"{side}Column"] - 1 for side in ("start", "end"))
            text = text[:start] + replacement["insertedContent"]["text"] + text[end:]
        texts[path] = text
    return texts
