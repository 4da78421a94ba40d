"""Usage: python -m fuzzing TARGET DIRECTORY [libFuzzer's flags]

The corpus grows in DIRECTORY/TARGET, and an input that fails is left in DIRECTORY.
"""

import importlib
import pkgutil
import sys
from pathlib import Path

import atheris

FRONT_END = ("tyval._language.syntax", "tyval._language.types", "tyval._language.check", "tyval._language.ir")
IN_PYTHON = {"source": FRONT_END, "types": FRONT_END, "patterns": ["tyval._language.regex"]}


def main(name, directory, *flags):
    # Python's coverage would drown that of the compiled parsers.
    with atheris.instrument_imports(include=IN_PYTHON.get(name, ["fuzzing"])):
        for package in map(importlib.import_module, FRONT_END):
            for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
                importlib.import_module(module.name)
        from fuzzing.seeds import SEEDS, WORDS
        from fuzzing.targets import TARGETS

    corpus, words = Path(directory, name), Path(directory, f"{name}.words")
    corpus.mkdir(parents=True, exist_ok=True)
    for index, seed in enumerate(SEEDS[name]()):
        (corpus / f"seed-{index}").write_text(seed, encoding="utf-8")
    words.write_text("".join('"' + "".join(f"\\x{byte:02x}" for byte in w.encode()) + '"\n' for w in WORDS[name]))

    def attempt(data):
        TARGETS[name](data.decode("utf-8", "ignore"))

    settings = [f"-dict={words}", f"-artifact_prefix={corpus}-", "-max_len=1200", "-timeout=60", "-print_final_stats=1"]
    atheris.Setup([sys.argv[0], str(corpus), *settings, *flags], attempt)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
