"""scripts/layers finds each fault in a small tree, and none in a sound one."""

import subprocess
from pathlib import Path

import pytest

LAYERS = Path(__file__).parents[2] / "scripts" / "layers"
SOUND = {
    "meson.build": "subdir('low')\nsubdir('high')\n",
    "low/a.h": "struct pair { int x, y; };\nint a_get(void);\n",
    "low/a.c": '#include "low/a.h"\n/* Not b_get(). */\nint a_get(void)\n{\n    return 1;\n}\n',
    "low/b.h": '#include "low/a.h"\nint b_get(void);\n',
    "low/b.c": '#include "low/b.h"\nint b_get(void)\n{\n    return a_get();\n}\n',
    "high/c.h": '#include "low/b.h"\n',
}


@pytest.mark.parametrize("path, added, fault", [
    ("low/a.c", "", ""),
    ("low/a.c", '#include "high/c.h"\n', "low/a.c: includes high/c.h, from a folder above"),
    ("low/a.h", '#include "b.h"\n', "files include each other"),
    ("low/a.c", "int a_twice(void)\n{\n    return 2 * b_get();\n}\n", "files call each other"),
    ("high/d.c", "struct pair {\n    long x;\n};\n", "the tag `pair` is also defined"),
    ("other/e.c", "", "other: this folder is not listed"),
])
def test_a_fault_is_named_and_fails_the_check(tmp_path, path, added, fault):
    for name, text in {**SOUND, path: SOUND.get(path, "") + added}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    done = subprocess.run([LAYERS, tmp_path], capture_output=True, text=True)
    assert fault in done.stderr and len(done.stderr.splitlines()) == done.returncode == bool(fault)
