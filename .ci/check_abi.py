"""Holds a program's declarations, one a line on standard input, against a description of AmigaOS 4's ABI.

Usage: check_abi.py ABI_JSON PROGRAM_NAME
"""

import json
import re
import sys
from pathlib import Path
from typing import Any

RUST_SIZES = {"": 0, "i8": 1, "u8": 1, "i16": 2, "u16": 2, "i64": 8, "u64": 8}


def c_size(abi: dict[str, Any], name: str) -> int:
    return 0 if name.lower() == "void" else int(abi["types"].get(name.removeprefix("const "), {"size": 4})["size"])


def check_signature(abi: dict[str, Any], method: dict[str, Any], signature: str) -> tuple[object, object]:
    arguments, result = signature.removeprefix("(").rsplit(")", 1)
    ours = [RUST_SIZES.get(word.strip(), 4) for word in re.findall(r"[^,]+", arguments)]
    theirs = [c_size(abi, name) for name in method["args"] if name != "..."]
    if method.get("varargs"):
        # The interface, the fixed arguments and the dummies must fill the eight registers.
        theirs += [4] * (7 - len(theirs)) + ours[7:]
    return (ours, RUST_SIZES.get(result.strip(), 4)), (theirs, c_size(abi, method["ret"]))


def declared_and_true(abi: dict[str, Any], line: str) -> list[tuple[object, object]]:
    match line.split(maxsplit=4):
        case ["method", interface, name, offset, *signature]:
            method = abi["interfaces"][interface]["methods"][name]
            return [(int(offset), method["offset"]), *(check_signature(abi, method, text) for text in signature)]
        case ["struct", name, size]:
            return [(int(size), abi["structs"][name]["size"])]
        case ["field", struct, name, offset, size]:
            field = abi["structs"][struct]["fields"][name]
            return [((int(offset), int(size)), (field["offset"], field["size"]))]
        case ["const", name, value]:
            return [(int(value) % 2**32, abi["constants"][name] % 2**32)]
    raise KeyError("this kind of line")


def main(abi_path: str, program: str) -> int:
    abi = json.loads(Path(abi_path).read_text(encoding="utf-8"))
    lines = sys.stdin.read().splitlines()
    faults = [] if lines else ["nothing was declared"]
    for line in lines:
        try:
            faults += [f"{line}: should be {true}" for ours, true in declared_and_true(abi, line) if ours != true]
        except KeyError as missing:
            faults.append(f"{line}: the ABI does not have {missing}")
    print(*faults, f"{program}: {len(lines)} declarations checked, {len(faults)} wrong", sep="\n")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
