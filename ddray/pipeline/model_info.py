"""What a saved model says about how it was made."""

from collections.abc import Sequence

import numpy as np

from ddray.data.model_folder import ModelInfo, NestedScore
from ddray.evaluation.experiments import EXPERIMENTS
from ddray.models.classify import best_labels
from ddray.models.fusion import Fusion
from ddray.pipeline.job import package_versions
from ddray.pipeline.study import Study
from ddray.settings.extraction import ExtractionSettings
from ddray.steps.fit import Fit, FitData


def nested_score(data: FitData, outer_refits: Sequence[Fit]) -> NestedScore:
    tested = np.concatenate([refit.split.test for refit in outer_refits])
    predicted = best_labels(np.concatenate([result.probabilities for result in data.results(outer_refits)]))
    return NestedScore(
        accuracy=float(np.mean(predicted == data.labels[tested])),
        performers=len({data.performers[index] for index in tested}),
        clips=len(tested),
    )


def model_info(study: Study, fit: Fit, score: NestedScore, key: str) -> ModelInfo:
    data, settings = study.data, study.job.settings
    carried = {*ExtractionSettings.model_fields, "camera", "cameras"} - {"weights_folder"}
    extraction = settings.model_dump(mode="json", include=carried)
    features = EXPERIMENTS[fit.experiment].features
    shares = np.bincount(data.labels[fit.split.train], minlength=len(study.labels)) / len(fit.split.train)
    return ModelInfo(
        key=key,
        experiment=fit.experiment,
        labels=study.labels,
        label_shares=[] if EXPERIMENTS[fit.experiment].kind is Fusion else shares.tolist(),
        settings=dict(fit.point),
        extraction=extraction,
        origins={name: origin for name, origin in study.inventory.recipe.origins.items() if name in features},
        performers=sorted({data.performers[index] for index in fit.split.train}),
        clip_s=float(np.median([study.spans[index].end_s - study.spans[index].start_s for index in fit.split.train])),
        nested_score=score,
        synthetic=study.inventory.dataset.synthetic,
        versions=package_versions(),
    )
