"""What `transformer-edu train --corpus tatoeba --minutes 5` reaches, from nothing. Linux and macOS.

python benchmarks/five_minutes.py [SEED ...]     default: 0 1 2
"""

import statistics
import sys
from functools import partial
from typing import Any

from _command_line import train_on_tatoeba
from _memory import peak_bytes
from _recording import record

from transformer_edu import load_corpus
from transformer_edu.translation import corpus_bleu

MINUTES = 5
SHORTER = 1.25, 2.5  # with the first seed, for the plot of BLEU against time


def one_run(minutes: float, seed: int, test: list) -> dict[str, Any]:
    translator, seconds = train_on_tatoeba(f"--minutes {minutes} --seed {seed} --device cpu")
    return {
        "minutes": minutes,
        "seed": seed,
        "steps": translator.history.steps,
        "epochs": round(translator.history.epochs, 2),
        "seconds_outside_budget": round(seconds - 60 * minutes),
        "bleu_beam_4": round(corpus_bleu(partial(translator.translate, beam_size=4), test), 1),
    }


def main(seeds: list[int]) -> None:
    test = load_corpus("tatoeba").test
    runs = [one_run(MINUTES, seed, test) for seed in seeds]
    shorter = [one_run(minutes, seeds[0], test) for minutes in SHORTER]
    peak = peak_bytes(of_children=True)
    mean = round(statistics.fmean(run["bleu_beam_4"] for run in runs), 1)
    results = {"runs": runs, "mean_bleu_beam_4": mean, "peak_gigabytes": round(peak / 1e9, 2)}
    record("five_minutes", results | {"shorter_runs": shorter})


if __name__ == "__main__":
    main([int(seed) for seed in sys.argv[1:]] or [0, 1, 2])
