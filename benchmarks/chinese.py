"""Train on English-Chinese pairs with the commands of docs/own-corpus.md, and score the test part.

python benchmarks/chinese.py cmn.txt [MODEL]     MODEL is a new file in which to keep the translator

cmn.txt is in https://www.manythings.org/anki/cmn-eng.zip (tatoeba.org's contributors, CC BY 2.0).
"""

import argparse
import json
import tempfile
from pathlib import Path

from _command_line import command
from _recording import DATA, record

from transformer_edu import Translator
from transformer_edu.views import plot_trace

STEPS = 800
SENTENCES = ["My sister wants to buy a new car tomorrow.", "I don't like this old hat.", "The ferry is late."]
PICTURE = DATA.parent / "docs" / "images" / "chinese.png"


def main(corpus: Path, model: Path) -> None:
    command("train", "--corpus", corpus, "--out", model, "--steps", STEPS, "--device", "cpu")
    scores = json.loads(command("evaluate", "--corpus", corpus, "--model", model, "--beam", 4, "--json"))
    translator = Translator.load(model)
    examples = dict(zip(SENTENCES, translator.translate(SENTENCES), strict=True))
    epochs = round(translator.history.epochs, 2)
    record("chinese", {"steps": STEPS, "epochs": epochs, **scores, "greedy_examples": examples})
    plot_trace(translator.trace(SENTENCES[0]), layer=-1).savefig(PICTURE, dpi=110)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("corpus", type=Path)
    parser.add_argument("model", type=Path, nargs="?")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        main(arguments.corpus, arguments.model or Path(folder, "chinese.safetensors"))
