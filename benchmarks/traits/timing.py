"""Time and memory of the trait actions."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from qiime2 import Artifact, Metadata
from qiime2.sdk import PluginManager

from benchmarks.harness import THREADS, measure_call, print_table, ratio, study
from benchmarks.mmd.pilot import STUDY
from benchmarks.traits.accuracy import FOLDS
from benchmarks.traits.paper import simulated
from benchmarks.traits.peers import CLASSIFIERS, peer_predictions
from benchmarks.traits.tasks import BODY_SITE, PH, TWO_CLASSES, VISIT, Task
from q2_otukernel.core.gp import regression
from q2_otukernel.core.gp.candidates import KernelSearch
from q2_otukernel.core.gp.covariance import Grams
from q2_otukernel.core.gp.model import Training
from q2_otukernel.core.gp.validation import assign_folds
from q2_otukernel.core.threads import use_threads

# A real task, or the size of a simulated study and whether its trait is binary.
Source = Task | tuple[int, bool]

BINARY = Task("ravel", "high_Nugent")


def gpytorch_lml(kernel: np.ndarray, values: np.ndarray) -> float:
    """Fit the variance and the noise as the paper does: L-BFGS, from one start."""
    import gpytorch
    import linear_operator
    import torch

    class Exact(gpytorch.models.ExactGP):
        def forward(self, _: torch.Tensor) -> Any:
            variance = torch.nn.functional.softplus(self.raw_variance)
            covariance = linear_operator.to_linear_operator(variance * matrix)
            return gpytorch.distributions.MultivariateNormal(0 * y, covariance)

    torch.set_num_threads(1)
    matrix, y, x = torch.tensor(kernel), torch.tensor(values), torch.arange(len(values))
    model = Exact(x, y, gpytorch.likelihoods.GaussianLikelihood())
    model.raw_variance = torch.nn.Parameter(torch.zeros(()))
    lml = gpytorch.mlls.ExactMarginalLogLikelihood(model.likelihood, model.double())
    optimizer = torch.optim.LBFGS(model.parameters(), line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimizer.zero_grad()
        value = -lml(model(x), y)
        value.backward()
        return value

    optimizer.step(loss)
    return -loss().item() * len(y)


def _search(ours: bool) -> Callable[[], list[float]]:
    data, candidates = PH.load(), KernelSearch.paper().candidates[::4]
    rows = np.flatnonzero(assign_folds(data.values, data.subjects, FOLDS, 12345))
    training = Training.of(data, rows, False)
    grams = Grams(data.table.matrix[rows], data.sequences)
    batches = grams.batches([(each, None) for each in candidates])
    kernels = [grams[each].cross for batch in batches for each in batch]
    (values,) = training.targets

    def search() -> list[float]:
        with use_threads(1):
            if ours:
                given = training.basis, values, np.ones(len(values))
                return [regression.optimum(each, *given)[0] for each in kernels]
            return [gpytorch_lml(each, values) for each in kernels]

    return search


def _peer(name: str, task: Task) -> Callable[[], Any]:
    data = task.load()
    folds = assign_folds(data.values, data.subjects, FOLDS, 0)
    return partial(peer_predictions, CLASSIFIERS[name], data, folds)


def _inputs(source: Source) -> dict[str, Any]:
    if isinstance(source, Task):
        frame = (PH if source == BINARY else source).metadata().to_dataframe()
        if source == BINARY:
            frame[BINARY.column] = (frame["Nugent_score_category"] == "high").astype(str)
        columns = {"column": source.column, "subject_column": source.subject_column}
        return {**study(source.study), "metadata": Metadata(frame), **columns}
    data = simulated(source[0], 0, binary=source[1])
    return {
        "table": Artifact.import_data("FeatureTable[Frequency]", data.table),
        "sequences": study(STUDY)["sequences"],
        "metadata": Metadata(data.values.to_frame()),
        "column": "trait",
    }


def _call(name: str, source: Source, options: dict[str, Any]) -> Callable[[], Any]:
    actions, arguments = PluginManager().plugins["otukernel"].actions, _inputs(source)
    if "model" in (wanted := actions[name].signature.inputs):
        arguments["model"] = actions["fit_trait_model"](**arguments, threads=THREADS).model
        arguments = {key: arguments[key] for key in wanted if key in arguments}
    return partial(actions[name], **arguments, **options, threads=THREADS)


def _rows(
    jobs: list[tuple[str, str, Source, dict[str, Any]]], **how: Any
) -> Iterator[list[object]]:
    for label, name, source, options in jobs:
        found = measure_call(_call, name, source, options, **how)
        yield [
            name.replace("_", "-"),
            label,
            f"{found.seconds:.3g}",
            f"{found.peak_mb:,.0f}",
        ]


_HEADER = ["Action", "Case", "Seconds", "Peak MB"]
_USES = "predict_traits", "trait_effects", "summarize_trait_model"


def folds() -> None:
    def rows() -> Iterator[list[object]]:
        for name, task in {
            "ravel, pH": PH,
            "moving-pictures, body site": BODY_SITE,
            "colitis, Crohn's or healthy": TWO_CLASSES["colitis, Crohn's or healthy"],
            "udca, visit": VISIT,
        }.items():
            ours = measure_call(_call, "cross_validate_traits", task, {}, repeats=1)
            peers = [
                f"{measure_call(_peer, peer, task, repeats=1, warm=False).seconds:.3g}"
                if task != PH or peer == "Forest"
                else ""
                for peer in CLASSIFIERS
            ]
            yield [name, f"{ours.seconds:.3g}", *peers]

    print_table("Time of ten folds", ["Task", "Our seconds", *CLASSIFIERS], rows())


def speed() -> None:
    ours, peer = (
        measure_call(_search, each, repeats=1, summarize=list) for each in (True, False)
    )
    gap = np.subtract(ours.value, peer.value)
    print_table(
        "Beside the peers",
        ["Job", "Ours", "Peer", "The peer's", "Ratio"],
        [
            [
                f"Fit {len(gap)} kernels; LML gain {gap.min():.3f} to {gap.max():.3f}",
                *(ours, "gpytorch, L-BFGS", peer, ratio(peer, ours)),
            ],
        ],
    )
    jobs = [
        ("pH", "fit_trait_model", PH, {}),
        ("two classes", "fit_trait_model", BINARY, {}),
        ("three classes", "fit_trait_model", Task("ravel", "Nugent_score_category"), {}),
        ("pH, paper's grid", "fit_trait_model", PH, {"search": "paper"}),
        ("two classes, paper's grid", "fit_trait_model", BINARY, {"search": "paper"}),
        ("two classes", "cross_validate_traits", BINARY, {}),
        (
            "pH, paper's grid",
            "cross_validate_traits",
            PH,
            {"search": "paper", "seed": 12345},
        ),
        *(("pH", name, PH, {}) for name in _USES),
        ("soils: 7,396 full-length genes", "fit_trait_model", Task("soils", "ph"), {}),
    ]
    print_table("The actions", _HEADER, _rows(jobs, repeats=1))


def scale() -> None:
    jobs = [
        ("500 samples", "fit_trait_model", (500, False), {}),
        ("5,000 samples", "fit_trait_model", (5000, False), {}),
        ("5,000 samples, two classes", "fit_trait_model", (5000, True), {}),
        *(("5,000 samples", name, (5000, False), {}) for name in _USES),
    ]
    print_table("Large studies", _HEADER, _rows(jobs, repeats=1, warm=False))
