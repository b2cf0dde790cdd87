"""The accuracies that the two papers print. Their data sets are private, so these are context and no target."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Published:
    experiment: str
    protocol: str
    """How the paper split its data."""
    accuracy: float
    place: str


@dataclass(frozen=True)
class Paper:
    name: str
    citation: str
    data: str
    remark: str
    figures: tuple[Published, ...]


SKELETON_PAPER = Paper(
    name="skeleton paper",
    citation="Jiao, Liu and Liu, 2021",
    data="285 clips of 8 actions by 15 performers",
    remark="Its Table 9 is split by performer and its Table 13 is one 80/20 split. "
    "It chose 10 keyframes, 32/64 units and a learning rate of 0.001.",
    figures=(
        Published("joints-lstm", "performer", 0.82, "Table 9 (i)"),
        Published("adf-lstm", "performer", 0.9025, "Table 9 (ii)"),
        Published("joints-key-lstm", "performer", 0.8675, "Table 9 (iii)"),
        Published("adf-key-lstm", "performer", 0.9213, "Table 9 (iv)"),
        Published("adf-key-svm", "performer", 0.7702, "Table 9 (v)"),
        Published("vgg16-lstm", "holdout", 0.7594, "Table 13"),
        Published("inception-lstm", "holdout", 0.7958, "Table 13"),
    ),
)
MOTION_PAPER = Paper(
    name="motion paper",
    citation="Yan, Coenen and Zhang, 2014",
    data="4 movements of the right hand by 20 drivers",
    remark="Its holdout and kfold splits have the same people on both sides. "
    "Its forest's holdout accuracy per movement is 95.7%, 97.13%, 94.62% and 98.77%.",
    figures=(
        Published("phog-rf", "holdout", 0.9656, "Section 6.1"),
        Published("phog-svm", "holdout", 0.9443, "Section 6.1"),
        Published("phog-mlp", "holdout", 0.9093, "Section 6.1"),
        Published("phog-knn", "holdout", 0.8801, "Section 6.1"),
        Published("phog-rf", "kfold", 0.9830, "Section 6.2"),
        Published("phog-svm", "kfold", 0.9739, "Section 6.2"),
        Published("phog-mlp", "kfold", 0.9591, "Section 6.2"),
        Published("phog-knn", "kfold", 0.9464, "Section 6.2"),
    ),
)
PAPERS = (SKELETON_PAPER, MOTION_PAPER)
