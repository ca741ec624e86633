"""How often the verdict is wrong, on simulated studies with speaker and seed effects.

python benchmarks/verdict_simulation.py
"""

import numpy as np
import pandas as pd

from xfer_assets.stats.comparison import System, Utterances, compare, judge, wer_interval

# Standard deviations, in points of WER.
SPEAKER, SPEAKER_BY_SYSTEM, SEED, UTTERANCE = 8, 2, 1, 8
UTTERANCES_EACH, BASELINE_WER = 20, 50


def simulate(studies: int, gain: float, speakers: int, seeds: int, seed_spread: float = SEED) -> dict[str, float]:
    """Per cent of studies. Speakers differ in how much they say, and utterances have 4 to 16 words."""
    random, rows = np.random.default_rng([studies, speakers, seeds]), []
    for _ in range(studies):
        who = np.repeat(np.arange(speakers), 1 + random.poisson(random.gamma(4, (UTTERANCES_EACH - 1) / 4, speakers)))
        test = Utterances(np.arange(len(who)), random.integers(4, 17, len(who)), who.astype(str))
        difficulty = random.normal(0, SPEAKER, speakers)[who] + random.normal(0, UTTERANCE, len(who))
        systems = []
        for truth in BASELINE_WER - gain, BASELINE_WER:
            rates = truth + difficulty + random.normal(0, SPEAKER_BY_SYSTEM, speakers)[who]
            by_seed = (rates + random.normal(0, seed_spread, (seeds, 1))).clip(0, 100) / 100
            systems.append(System(test, dict(enumerate(random.binomial(test.words, by_seed).astype(float)))))
        row, own = judge(pd.DataFrame([compare(*systems, bound=5)])).iloc[0], wer_interval(systems[1])
        rows.append(
            {
                "better": row["verdict"] == "better",
                "better or worse": row["verdict"] in ("better", "worse"),
                "gain covered": row["low"] <= gain <= row["high"],
                "WER covered": own["low"] <= BASELINE_WER <= own["high"],
                "Wilcoxon p < .05": row["p_wilcoxon"] < 0.05,
            }
        )
    return dict(100 * pd.DataFrame(rows).mean())


if __name__ == "__main__":
    table = []
    for design in (12, 3, 1), (12, 2, 1), (12, 5, 1), (5, 3, 1), (40, 3, 1), (12, 3, 3):
        power = simulate(1000, 10, *design)["better"]
        labels = dict(zip(("speakers", "seeds", "seed SD"), design, strict=True))
        table.append(labels | simulate(1000, 0, *design) | {"better": power})
    print(pd.DataFrame(table).rename(columns={"better": "10 points: better"}).to_markdown(index=False, floatfmt=".1f"))
