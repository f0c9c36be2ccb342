"""The method itself. A table in memory and a partition of a Dask frame both go through here."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Self, TypeAlias

from shufflewise._data.donors import Donors
from shufflewise._data.sample import Sample
from shufflewise._engines import choose_engine
from shufflewise._engines.base import Engine, Predictions
from shufflewise._measure.exact import exact_totals
from shufflewise._measure.finding import Finding
from shufflewise._measure.job import Job, Progress, unheard
from shufflewise._measure.options import Options
from shufflewise._measure.sampled import sampled_totals
from shufflewise._measure.scoring import Scoring, naming
from shufflewise._measure.segments import SummedSegment, with_segments
from shufflewise._measure.tallies import Dealer, Dealing, start_tally
from shufflewise._measure.tallies.base import ScoreSums, Tally
from shufflewise._models.predictor import Predictor
from shufflewise._utils.arrays import Columns

EngineMaker: TypeAlias = Callable[[Predictor, Sample, Collection[str]], Engine]
"""Returns an engine for a model, its held-out rows and the responses that the scores need."""


@dataclass(frozen=True)
class Part:
    """A model, and rows to score it on: all the held-out ones, or one partition of them."""

    predictor: Predictor
    sample: Sample
    scoring: Scoring
    donors: Donors
    deal: Dealer | None
    """Rows that are scored unit by unit need no blocks."""
    is_whole: bool = True
    make_engine: EngineMaker | None = None
    """Set to do something else than shuffle, such as refit."""
    summed_segments: dict[str, dict[int, SummedSegment | str]] | None = None
    """By score, for a partition whose rows are not scored unit by unit."""


@dataclass(frozen=True)
class Sums:
    """What a part showed. Those of a table's partitions add up to the table's."""

    by_score: dict[str, ScoreSums]
    engines: dict[str, str]
    """Those that ran, each with the reason why it is not a fast one."""

    def __add__(self, other: Self) -> "Sums":
        added = {name: sums + other.by_score[name] for name, sums in self.by_score.items()}
        return Sums(added, self.engines | other.engines)

    def findings(self) -> dict[str, Finding]:
        findings = {}
        for name, sums in self.by_score.items():
            with naming(name):
                findings[name] = sums.finding()
        return findings


def measure(
    part: Part, batches: Sequence[Sequence[Columns]], options: Options, advance: Progress = unheard
) -> Iterator[Sums]:
    """Yield the sums for each batch of features. Within a batch, no two share a column."""
    # 1. Score the rows as they are.
    engine = _engine_for(part, options, n_features=sum(map(len, batches)))
    tallies = {
        name: _start_tally(part, name, engine.baseline, options.intervals)
        for name in part.scoring.scores
    }
    classes = part.scoring.target.classes
    n_classes = 0 if classes is None else len(classes)
    job = Job(engine, tallies, part.sample, part.donors, n_classes, options.n_jobs, advance)

    for features in batches:
        # 2. Shuffle: each row takes a feature's values from a donor. 3. Score again.
        score_shuffles = sampled_totals if part.donors.batches else exact_totals
        totals = score_shuffles(job, features)

        # 4. Average. The sums do that, once those of any other partitions have been added.
        by_score = {}
        for name, tally in tallies.items():
            with naming(name):
                by_score[name] = tally.sums(totals[name], part.donors)
        yield Sums(by_score, engine.engines)


def _engine_for(part: Part, options: Options, n_features: int) -> Engine:
    responses, target = part.scoring.responses, part.scoring.target.values
    if part.make_engine:
        return part.make_engine(part.predictor, part.sample, responses)
    # The size of a partition says nothing of the whole job's.
    n_calls = options.n_calls(n_features) if part.is_whole and not options.is_one_of_many else None
    asked = set() if options.engine == "plain" else part.scoring.methods_asked(part.predictor)
    table = part.donors.table
    return choose_engine(options.engine, part.predictor, table, responses, n_calls, target, asked)


def _start_tally(part: Part, name: str, predictions: Predictions, intervals: bool | str) -> Tally:
    score, target, sample = part.scoring.scores[name], part.scoring.target, part.sample
    baseline = predictions[score.response]
    dealing = Dealing(intervals, part.deal, part.donors.table.n_rows)
    with naming(name):
        whole = start_tally(score, target, baseline, sample, dealing, part.is_whole)
    if sample.segments is None:
        return whole
    return with_segments(
        whole,
        score,
        target,
        baseline,
        sample,
        is_whole=part.is_whole,
        is_exact=not part.donors.batches,
        summed=part.summed_segments[name] if part.summed_segments else None,
    )
