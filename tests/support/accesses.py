"""The accesses that `c2c dump` finds in a recording."""

import json

from .run import c2c

HEXADECIMAL = ("address", "phys", "data_src", "ip")


def accesses(*arguments, **options):
    """One dict an access, with its hexadecimal strings as numbers."""
    rows = map(json.loads, c2c("dump", "--format", "jsonl", *arguments, **options).stdout.splitlines())
    return [row | {key: int(row[key], 16) for key in HEXADECIMAL if row[key]} for row in rows]


def column(key, *arguments, **options):
    return [access[key] for access in accesses(*arguments, **options)]


def bursts(*arguments, **options):
    """What `c2c dump --hits` finds: a dict for each burst, with its `hits` as accesses."""
    found = []
    for row in map(json.loads, c2c("dump", "--hits", "--format", "jsonl", *arguments, **options).stdout.splitlines()):
        if "words" in row:
            found.append(row | {"words": [int(word, 16) for word in row["words"]], "hits": []})
        else:
            found[-1]["hits"].append(row | {key: int(row[key], 16) for key in ("address", "ip")})
    return found
