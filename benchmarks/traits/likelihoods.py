"""Would a likelihood that has no closed form predict many classes better?

All models have the default's two usual kernels, learn their variance, and are averaged.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.harness import print_table
from benchmarks.traits import tasks
from benchmarks.traits.accuracy import CLASS_FOLDS, auc, brier, our_predictions
from q2_otukernel.core.gp.candidates import USUAL_CANDIDATES, KernelSearch
from q2_otukernel.core.gp.conditioning import Conditioned, kernel_scale
from q2_otukernel.core.gp.covariance import Covariance
from q2_otukernel.core.gp.model import Study
from q2_otukernel.core.gp.search import Searcher
from q2_otukernel.core.gp.trait import Forecast
from q2_otukernel.core.gp.validation import assign_folds
from q2_otukernel.core.threads import use_threads

_STEPS, _RATE, _DRAWS = 200, 0.08, 2000
# From a kernel over all samples, classes by training samples, and a mask of the held-out
# samples, to those samples' probabilities.
Model = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


def probits(kernel: np.ndarray, labels: np.ndarray, held: np.ndarray) -> np.ndarray:
    """The paper's model: each class against the rest, here with an intercept."""
    from q2_otukernel.core.gp.classification import fit

    known, basis = kernel[~held][:, ~held], np.full((len(held), 1), 2.0)
    new = kernel[held][:, ~held], kernel.diagonal()[held], basis[held]
    functions = (
        Conditioned(fit(known, basis[~held], y), known, basis[~held]) for y in labels
    )
    forecast = Forecast.of((*each.latent(*new), 1.0) for each in functions)
    return np.exp(forecast.log_probabilities()).T


def softmax(kernel: np.ndarray, labels: np.ndarray, held: np.ndarray) -> np.ndarray:
    """gpytorch's one likelihood over all classes, with a posterior in K's eigenvectors."""
    import torch
    from gpytorch.likelihoods import SoftmaxLikelihood

    torch.manual_seed(0)
    values, vectors = np.linalg.eigh(kernel / kernel_scale(kernel))
    axes = torch.tensor(vectors * np.sqrt(np.maximum(values, 0)), dtype=torch.float32)
    known, new, y = axes[~held], axes[held], torch.tensor(labels.argmax(axis=0))
    likelihood = SoftmaxLikelihood(num_classes=len(labels), mixing_weights=False)
    shapes = (len(held), len(labels)), (len(held), len(labels)), len(labels), ()
    means, log_sds, offsets, log_scale = free = [
        torch.zeros(shape, requires_grad=True) for shape in shapes
    ]

    def chances(x: torch.Tensor, draws: int) -> torch.distributions.Categorical:
        sds = (x**2 @ (2 * log_sds).exp()).sqrt()
        latent = x @ means + sds * torch.randn(draws, *sds.shape)
        return likelihood(latent * log_scale.exp() + offsets)

    optimizer = torch.optim.Adam(free, _RATE)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, _STEPS)
    for _ in range(_STEPS):
        optimizer.zero_grad()
        divergence = (means**2 + (2 * log_sds).exp() - 2 * log_sds).sum() / 2
        (divergence - chances(known, 8).log_prob(y).mean(0).sum()).backward()
        optimizer.step()
        schedule.step()
    return chances(new, _DRAWS).probs.mean(0).detach().numpy()


def _predictions(model: Model, study: Study, folds: np.ndarray) -> pd.DataFrame:
    searcher = Searcher(study, KernelSearch.auto(), 0)
    whole, grams = searcher.whole, searcher.grams
    out = np.zeros(whole.targets.T.shape)
    for batch in grams.batches([(each, whole.depth) for each in USUAL_CANDIDATES]):
        for request in batch:
            _, kernel = Covariance.learn("rbf", grams[request])
            for held in folds == np.unique(folds)[:, None]:
                out[held] += model(kernel, whole.targets[:, ~held], held)
    frame = pd.DataFrame(
        out / len(USUAL_CANDIDATES), study.values.index, whole.trait.classes
    )
    return frame.assign(observed=study.values)


def likelihoods() -> None:
    models = our_predictions, partial(_predictions, probits), partial(_predictions, softmax)

    def rows() -> Iterator[list[object]]:
        table = []
        for name, task in tasks.MANY_CLASSES.items():
            study = task.load()
            folds = assign_folds(study.values, study.subjects, CLASS_FOLDS, 0)
            found = [model(study, folds) for model in models]
            table.append([measure(each) for measure in (auc, brier) for each in found])
            yield [name, *(f"{x:.3f}" for x in table[-1])]
        yield ["Mean", *(f"{x:.3f}" for x in np.mean(table, axis=0))]

    names = "default", "probits", "softmax"
    header = [f"{measure}, {name}" for measure in ("AUC", "Brier") for name in names]
    with use_threads(1):
        print_table("Likelihoods for many classes", ["Task", *header], rows())
